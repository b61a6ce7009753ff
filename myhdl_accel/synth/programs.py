"""Where Yosys and nextpnr come from: the YoWASP packages, or native builds on the PATH."""

import os
import shutil
import sysconfig

from myhdl_accel.util.errors import InputError, ToolError
from myhdl_accel.util.extras import describe_extra_installation

TOOL_SETS = ("yowasp", "native")
TOOLS_VARIABLE = "MYHDL_ACCEL_SYNTH_TOOLS"


def find_program(name: str, tools: str | None) -> str:
    tools = (tools or os.environ.get(TOOLS_VARIABLE) or TOOL_SETS[0]).strip().lower()
    if tools not in TOOL_SETS:
        raise InputError(f"the synthesis tools must be {' or '.join(TOOL_SETS)}, not {tools!r}")
    if tools == "native":
        path, remedy = shutil.which(name), "put it on the PATH, or use the yowasp tools"
    else:
        # This interpreter's environment comes first, as it need not be activated.
        directories = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        name = f"yowasp-{name}"
        path, remedy = shutil.which(name, path=directories), describe_extra_installation("synth")
    if path is None:
        raise ToolError(f"{name} is missing; {remedy}")
    return path
