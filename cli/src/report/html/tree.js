// Folds the branches of the op tree.
function fold() {
  let foldedDepth = Infinity;
  for (const row of all("#tree tbody tr")) {
    const isHidden = +row.dataset.depth > foldedDepth;
    row.classList.toggle("off", isHidden);
    if (!isHidden) foldedDepth = row.querySelector("[aria-expanded=false]") ? +row.dataset.depth : Infinity;
  }
}

for (const button of all("#tree button")) {
  button.parentNode.onclick = () => {
    button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false");
    fold();
  };
}
fold();
