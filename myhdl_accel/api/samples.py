"""Runs a model or an image on an accelerator, for one sample or many."""

from dataclasses import replace

from myhdl_accel.api.settings import AcceleratorSettings
from myhdl_accel.frontends.inputs import Samples
from myhdl_accel.runtime.report import NetworkResult
from myhdl_accel.runtime.runner import DevicePool
from myhdl_accel.runtime.samples import SampleExecutor, run_samples


def run_executor(
    executor: SampleExecutor, samples: Samples, accelerator: AcceleratorSettings
) -> NetworkResult:
    with DevicePool(accelerator.design, accelerator.options) as pool:
        if not samples.has_sample_axis:
            return executor.run(pool, samples.inputs[0], accelerator.progress)
        result = run_samples(executor, pool, samples.inputs, accelerator.progress)
    if not samples.replaces_batch_axis:
        return result
    outputs = {
        name: values.squeeze(1) if values.shape[1:2] == (1,) else values
        for name, values in result.outputs.items()
    }
    return replace(result, outputs=outputs)
