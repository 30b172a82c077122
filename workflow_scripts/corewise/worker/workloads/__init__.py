"""The built-in workloads. They are ordinary workload functions, known by a short name."""

BUILT_INS = {
    "cpu_loop": "corewise.worker.workloads.loops:cpu_loop",
    "sleep_loop": "corewise.worker.workloads.loops:sleep_loop",
    "torch_inference": "corewise.worker.workloads.models:torch_inference",
    "torch_training": "corewise.worker.workloads.models:torch_training",
}
