# yaml-language-server: $schema=../schemas/profile.schema.json
# Many small, short workers that fill gaps in a preemptible queue, and a driver that is safe.
partition: scavenger
qos: preemptible

workers: 200
cpus: 2
mem: 2G
time: "0:30:00"
replacements: 10000

driver:
  partition: long
  qos: normal
  time: "2-00:00:00"
  mem: 4G
