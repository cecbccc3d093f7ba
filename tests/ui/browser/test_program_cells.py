"""A `%%cuda` cell in a real JupyterLab."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

PROGRAM = """%%cuda --on sim
__global__ void number(int* x) { x[threadIdx.x] = threadIdx.x; }
__global__ void total(int* x) { x[0] += x[threadIdx.x]; }
int main() {
    int* x;
    cudaMalloc(&x, 32);
    number<<<1, 8>>>(x);
    total<<<1, 8>>>(x);
}"""


def test_a_race_is_underlined_and_its_launch_opens_in_the_widget(notebook, expect):
    notebook.run("%load_ext playground")
    output = notebook.run(PROGRAM).first
    expect(output).to_contain_text("error: race")
    expect(notebook.page.locator(".kp-underline").first).to_have_text("x[0]")
    output.get_by_role("combobox").select_option(label="1: total<<<1, 8>>> on line 8")
    output.get_by_role("button", name="Open").click()
    expect(output.get_by_role("tab", name="Threads")).to_be_visible()
    expect(output.locator(".kp-badge").first).to_be_visible()
