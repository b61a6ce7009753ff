import pytest

from tests.support.models import measure_distance, run_onnxruntime


@pytest.fixture
def assert_agreement(accelerator):
    """Runs a builder's model, and asserts that each output is within `steps` of onnxruntime's."""

    def run_model(builder, *outputs, steps=0, on=accelerator):
        model = builder.build_model(*outputs)
        result = on.run(model, builder.inputs)
        for name, expected in run_onnxruntime(model, builder.inputs).items():
            assert measure_distance(result.outputs[name], expected) <= steps, name
        return result

    return run_model


@pytest.fixture
def assert_one_program(accelerator, assert_agreement):
    """Also asserts that the host does no work, and that the exported image agrees."""

    def run_model(builder, *outputs):
        result = assert_agreement(builder, *outputs, steps=1)
        assert [(layer.op, layer.note) for layer in result.layers if layer.note] == []
        image = accelerator.image(builder.build_model(*outputs))
        for name, values in accelerator.run(image, builder.inputs).outputs.items():
            assert measure_distance(values, result.outputs[name]) == 0
        return image

    return run_model
