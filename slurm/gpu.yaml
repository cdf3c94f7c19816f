# yaml-language-server: $schema=../schemas/profile.schema.json
# For steps with `device: cuda`. Each worker is a job with one GPU, and the driver has none.

# partition: gpu

workers: 4
gpus: 1
cpus: 8           # they read, pack and write tiles while the GPU computes
mem: 16G
time: "2:00:00"

# sbatch: {constraint: h100}

driver:
  # partition: compute   # many sites refuse a job without a GPU in their GPU partition
  time: "12:00:00"
