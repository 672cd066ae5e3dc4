// Sorts tables, unfolds long ones, and opens a row's evidence. Each row of a table is a tbody.
for (const table of document.querySelectorAll("table")) {
  const heads = [...table.tHead.rows[0].cells], names = new Intl.Collator(undefined, { numeric: true });
  heads.forEach((head, column) => head.querySelector("button")?.addEventListener("click", () => {
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const order = (a, b) => "v" in a.dataset ? a.dataset.v - b.dataset.v : names.compare(a.textContent, b.textContent);
    table.append(...[...table.tBodies].sort((a, b) => sign * order(a.rows[0].cells[column], b.rows[0].cells[column])));
    heads.forEach(other => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  }));
}
for (const button of document.querySelectorAll(".opener")) {
  const row = button.closest("tr"), evidence = row.nextElementSibling;
  row.addEventListener("click", () => {
    button.setAttribute("aria-expanded", evidence.hidden);
    evidence.hidden = !evidence.hidden;
  });
}
for (const button of document.querySelectorAll(".more")) {
  const table = button.previousElementSibling;
  table.classList.add("folded");
  button.hidden = false;
  button.addEventListener("click", () => {
    table.classList.remove("folded");
    table.focus({ preventScroll: true });
    button.remove();
  });
}
