// The server cannot say that it is gone, so the browser keeps watch.
const PATIENCE_MS = 10000;

export default function ({ parentElement, data }) {
  const screen = parentElement.querySelector("#screen");
  const frozen = parentElement.querySelector("#frozen");
  if (screen.shown !== data.html) screen.innerHTML = screen.shown = data.html;
  if (frozen.at === data.at) return;
  frozen.at = data.at;
  frozen.hidden = true;
  frozen.textContent = data.frozenText;
  clearTimeout(frozen.timer);
  if (data.frozenText) frozen.timer = setTimeout(() => (frozen.hidden = false), PATIENCE_MS);
}
