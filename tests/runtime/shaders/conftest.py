import pytest

from playground.compiler.diagnostics import Source
from playground.runtime.shaders.parser import Module
from playground.runtime.shaders.shader import compile_shader


@pytest.fixture
def shader(wgsl):
    """Makes a shader of declarations and the body of an entry point, in which i is the thread."""

    def make(declarations, body=None, size="64"):
        entry = (
            f"\n@compute @workgroup_size({size})"
            "\nfn main(@builtin(global_invocation_id) id: vec3u) { let i = id.x;"
            f"\n{body}\n}}"
        )
        text = declarations if body is None else declarations + entry
        return compile_shader(Module.scan(Source("<shader>", text), 1))

    return make
