// What makes the outputs under an element hard to read, in words. An empty list is a pass.
(root) => {
  const faults = [];
  const say = (what, node) => faults.push(`${what}: ${(node.textContent || node.outerHTML).slice(0, 50)}`);
  const right = (element) => element.getBoundingClientRect().right;
  const closest = (element, test) =>
    test(getComputedStyle(element)) ? element : closest(element.parentElement, test);
  const inView = (element) =>
    element.checkVisibility() && !element.closest(".kp-spoken, .kp-cells, .noUi-target, svg *");

  for (const output of root.querySelectorAll(".jp-OutputArea-output")) {
    const blocks = new Map(); // the length of each one's text, and where its lines are
    const texts = document.createTreeWalker(output, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      const node = texts.currentNode;
      if (!inView(node.parentElement)) continue;
      const block = closest(node.parentElement, (style) => style.display !== "inline");
      if (!blocks.has(block)) blocks.set(block, { length: 0, breaks: 0, middles: [] });
      const seen = blocks.get(block);
      const range = document.createRange();
      range.selectNode(node);
      seen.length += node.length;
      seen.breaks += node.data.split("\n").length - 1;
      for (const box of node.data.trim() ? range.getClientRects() : []) {
        const middle = box.top + box.height / 2;
        if (seen.middles.every((other) => Math.abs(other - middle) > 6)) seen.middles.push(middle);
      }
    }
    for (const [block, { length, breaks, middles }] of blocks) {
      const lines = middles.length - breaks;
      if (lines > 1 && length / lines < (lines > 2 ? 12 : 5)) say("squeezed", block);
      // Text that is cut short must be there in full for the pointer.
      const cut = getComputedStyle(block).overflowX === "hidden";
      if (cut && block.scrollWidth > block.clientWidth + 1 && !block.title) say("cut", block);
    }
    const things = output.querySelectorAll("button, input, select, img, canvas, svg, .kp-cells");
    for (const element of [...blocks.keys(), ...[...things].filter(inView)]) {
      const frame = closest(element.parentElement, (style) => style.overflowX !== "visible");
      if (getComputedStyle(frame).overflowX === "hidden" && right(element) > right(frame) + 1)
        say("out of reach", element);
      const shrunk = element.naturalWidth >= 400 && element.alt.match(/^(Heatmaps|Time) /);
      if (shrunk && element.width < 400) say("too small", element);
    }
    // Only a table, code or a picture may scroll sideways, each by itself.
    for (const frame of [output, ...output.querySelectorAll(".kp, .kp-stack")])
      if (output.clientWidth >= 290 && frame.scrollWidth > frame.clientWidth + 1)
        say("too wide", frame);
  }
  return faults;
};
