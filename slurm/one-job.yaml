# yaml-language-server: $schema=../schemas/profile.schema.json
# For a site that forbids sbatch on its nodes, or that favours one large job.
one_job: true

workers: 16       # tasks of the job
cpus: 16          # for each worker
mem: 16G          # for each worker; the driver shares the first node's
time: "4:00:00"   # the job requeues itself at this limit, and resumes
