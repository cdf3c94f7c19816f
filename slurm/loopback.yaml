# yaml-language-server: $schema=../schemas/profile.schema.json
# For the test cluster that slurm/local-slurm starts on this machine.
partition: main
workers: 2
cpus: 1
mem: 1G
time: "0:10:00"
interface: lo
poll_seconds: 1
