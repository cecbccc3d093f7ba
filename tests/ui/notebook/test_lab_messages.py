"""What a real kernel tells the JupyterLab extension with each reply."""

import re
import textwrap

import pytest
from own_process import run
from real_kernel import exchange, started_kernel

SETUP = """
%load_ext playground
%reload_ext playground
import numpy as np, playground as pg, sys
x = np.arange(8, dtype=np.float32)
y = np.zeros_like(x)
pg.Exercise("mirror", inputs=lambda rng, n: {"x": rng.random(n, dtype=np.float32)},
            ref=lambda x: {"y": x[::-1]}, sizes=[8], grid=1, block=8);
"""
RACE = """def mirror(x, y):
    s = shared(8, f32)
    t = thread_idx.x
    s[t] = x[t]
    y[t] = s[7 - t]
"""
UNKNOWN = '%%kernel --on sim\ndef k(x, y):\n    größe = index()\n    "😀"; y[größe] = oops + 1\n'


class Kernel:
    def __init__(self, client):
        self.client = client
        self.outputs = []

    def run(self, code, cell="cell"):
        """The message of a cell, which is sent as JupyterLab sends it, or with no id."""
        client, metadata = self.client, {"cellId": cell} if cell else {}
        content = {"code": code, "silent": False}
        request, messages = exchange(client, "execute_request", content, metadata)
        kinds = "display_data", "execute_result", "stream", "error"
        self.outputs = [each["content"] for each in messages if each["msg_type"] in kinds]
        # A slow start leaves replies to the client's repeated requests for the kernel's details.
        while (reply := client.get_shell_msg(timeout=120))["msg_type"] != "execute_reply":
            pass
        assert reply["parent_header"]["msg_id"] == request
        payload = reply["content"]["payload"]
        assert len(payload) == bool(cell), self.outputs
        return payload[0] if payload else None

    def underlined(self, code, cell="cell"):
        """Each underline as its cell, its title and the text that a browser would mark."""
        found = []
        for each in self.run(code, cell)["cells"]:
            for mark in each["underlines"]:
                line = re.split(r"\r\n|\n", each["text"])[mark["line"] - 1].encode("utf-16-le")
                text = line[2 * mark["start"] : 2 * mark["end"]].decode("utf-16-le")
                found.append((each["id"], mark["title"], text))
        return found


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with started_kernel(tmp_path_factory.mktemp("ipython")) as client:
        kernel = Kernel(client)
        kernel.run(SETUP, "setup")
        yield kernel


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        UNKNOWN,
        UNKNOWN + "\n  \n\n",
        UNKNOWN.replace("    ", "\t"),
        UNKNOWN.replace("\n", "\r\n"),
        UNKNOWN.replace("\n", "  \n"),
        UNKNOWN.replace("%%kernel ", "%%kernel   "),
        "\n\n# 😀 oops\n\n" + UNKNOWN,
        textwrap.indent(UNKNOWN, "   "),
        textwrap.indent("# note\n" + UNKNOWN, "\t"),
        "%%time\n" + UNKNOWN,
        UNKNOWN.replace("--on", "--expect-error --on"),
        UNKNOWN.replace("def", "%pwd\ndef"),
    ],
)
def test_an_error_is_placed_in_the_text_as_typed(kernel, text):
    assert kernel.underlined(text) == [("cell", "CompileError", "oops")]


@pytest.mark.parametrize(
    ("text", "title", "marked"),
    [
        (
            "  %%kernel --ref \"'😀' and nope\"\n  def k(x, y): y[index()] = 0",
            "LaunchError",
            "nope",
        ),
        ("%%kernel --blok 8\ndef k(x): pass", "LaunchError", "--blok"),
        ("%%kernel\n'é'; n = 1 // 0\ndef k(x): pass", "ZeroDivisionError", "1 // 0"),
        ("%%kernel\ndef k(x)\n    pass", "CompileError", ")"),
        ("# nothing\n%%kernel\n\n", "CompileError", "%%kernel"),
        ("%%kernel --exercise mirrr\ndef k(x): pass", "UnknownExercise", "mirrr"),
        ("%%kernel --exercise mirror\ndef k(x, y):\n  y[0] = oops", "CompileError", "oops"),
        ("\n@pg.kernel\ndef k(x):\n  x[0] = oops\nk.on('sim')[1, 1](x)", "CompileError", "oops"),
    ],
)
def test_each_kind_of_error(kernel, text, title, marked):
    assert kernel.underlined(text) == [("cell", title, marked)]


@pytest.mark.parametrize("flags", ["--grid 1 --block 8 --check", "--exercise mirror"])
def test_a_race_marks_both_accesses_until_it_is_mended(kernel, flags):
    text = f"%%kernel --on sim {flags}\n{RACE}"
    assert set(kernel.underlined(text)) == {("cell", "race", "s[t]"), ("cell", "race", "s[7 - t]")}
    assert kernel.underlined(text.replace("    y[t]", "    barrier()\n    y[t]")) == []


def test_a_fault_that_two_back_ends_meet_is_marked_once(kernel):
    text = "%%kernel --on sim,cpu --no-check\ndef k(x, y):\n    i = index()\n    y[i] = x[i + 1]"
    assert kernel.underlined(text) == [("cell", "BoundsError", "x[i + 1]")]


def test_a_fault_is_marked_in_the_cell_that_holds_it(kernel):
    kernel.run("def helper(v):\n    return v + oops", "helper")
    text = "%%kernel --on sim\ndef k(x, y):\n    y[index()] = helper(1)"
    assert kernel.underlined(text) == [("helper", "CompileError", "oops")]
    kernel.run(f"%%kernel --define --grid 1 --block 8\n{RACE}", "definition")
    found = kernel.underlined("pg.check(mirror, x, y)")
    assert set(found) == {("definition", "race", "s[t]"), ("definition", "race", "s[7 - t]")}


def test_a_message_has_a_version_and_is_no_output(kernel):
    message = kernel.run(UNKNOWN)
    assert (message["source"], message["version"]) == ("kernel-playground", 1)
    assert [output["ename"] for output in kernel.outputs] == ["CompileError"]
    assert kernel.run(UNKNOWN, cell=None) is None
    assert kernel.run("1 / 0")["cells"] == []


def test_the_status_opens_no_device():
    assert run("""
        from playground.ui.notebook.lab_messages import device_status
        print(device_status()["label"], "wgpu" in sys.modules)
    """) == ["GPU: not opened yet False"]


def test_the_status_follows_the_settings(kernel):
    device = kernel.run("pg.set_threads(3); pg.backends()")["device"]
    usable = "wgsl" in kernel.outputs[0]["data"]["text/plain"]
    assert re.fullmatch(
        "GPU: (?!not).+|No GPU: software adapter" if usable else "No GPU: CPU only", device["label"]
    )
    assert device["details"][1].endswith(", 3 threads")


def test_help_reaches_any_front_end_and_leaves_other_names_to_ipython(kernel):
    def inspect(text):
        reply = kernel.client.inspect(text, reply=True, timeout=120)
        return reply["content"]["data"]["text/plain"]

    assert inspect("%%kernel\ndef k(x):\n  '😀'; rsqrt") == "rsqrt(x): 1 / sqrt(x)."
    assert "evenly spaced" in inspect("%%kernel\ndef k(x):\n  np.arange")
