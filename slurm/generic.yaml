# yaml-language-server: $schema=../schemas/profile.schema.json
# A starting point for most sites. `sinfo -s` lists the partitions, and `hpckit plan` suggests
# the workers and the time.

# partition: compute
# account: my-lab
# qos: normal

workers: 8        # worker jobs
cpus: 8           # for each worker
mem: 8G           # for each worker
time: "2:00:00"   # a worker that runs out of time is replaced

# Lines that each job runs first. Jobs use the Python that submitted them.
setup: []
#  - module load python/3.12

driver:
  time: "12:00:00"   # it requeues itself at this limit, and resumes
