for (const block of document.querySelectorAll("pre.fix")) {
  const button = Object.assign(document.createElement("button"), {textContent: "Copy"});
  button.onclick = async () => {
    getSelection().selectAllChildren(block);
    // A page that is served without TLS has no clipboard, and leaves the text selected.
    await navigator.clipboard.writeText(block.textContent);
    button.textContent = "Copied";
  };
  block.before(button);
}
