// A one-line field would silently drop the line breaks of a pasted text. So it becomes a tall field when it is given
// several lines, or at Shift+Enter.
function grow(input: HTMLInputElement, text: string) {
  const area = document.createElement("textarea");
  for (const name of input.getAttributeNames()) area.setAttribute(name, input.getAttribute(name) ?? "");
  area.classList.add("tall");
  area.value = input.value;
  area.setRangeText(text, input.selectionStart ?? 0, input.selectionEnd ?? 0, "end");
  input.replaceWith(area);
  area.focus();
}

document.querySelectorAll<HTMLInputElement>("#fields input.code").forEach((input) => {
  input.addEventListener("paste", (event) => {
    const text = event.clipboardData?.getData("text") ?? "";
    if (text.trimEnd().includes("\n")) {
      event.preventDefault();
      grow(input, text);
    }
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.shiftKey) {
      event.preventDefault();
      grow(input, "\n");
    }
  });
});
