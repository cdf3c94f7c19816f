# yaml-language-server: $schema=../schemas/profile.schema.json
# For a site that rejects --mem, caps arrays, and joins its nodes by InfiniBand.
partition: standard
account: my-lab

workers: 64
cpus: 16
mem_per_cpu: 1G
time: "4:00:00"
array_limit: 50   # see MaxArraySize in `scontrol show config`
interface: ib0    # see `ip -br address` on a compute node

sbatch:
  constraint: avx512   # one kind of CPU keeps the values bit-identical
  hint: nomultithread
