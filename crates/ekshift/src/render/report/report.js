// Filters the access table, and lays out only a page of it at a time.
(() => {
  const PAGE = 100;
  const [filter, search, changesOnly, count, more] =
    ["filter", "search", "changes-only", "count", "more"].map((id) => document.getElementById(id));
  const rows = Array.from(document.querySelectorAll(".principals tbody tr"), (element) => ({
    element,
    isSame: element.querySelector(".tag.same") !== null,
    text: [element.cells[0].title, ...Array.from(element.cells, (cell) => cell.textContent)]
      .join(" ")
      .toLowerCase(),
  }));

  let limit = PAGE;
  function show(newLimit) {
    limit = newLimit;
    const words = search.value.toLowerCase().split(/\s+/);
    let matching = 0;
    for (const { element, isSame, text } of rows) {
      const matches = !(changesOnly.checked && isSame) && words.every((word) => text.includes(word));
      matching += matches ? 1 : 0;
      element.hidden = !matches || matching > limit;
    }
    count.textContent = `${matching} of ${rows.length} principals`;
    more.hidden = matching <= limit;
    more.textContent = `Show more (${matching - limit} left)`;
  }

  // Paper cannot be unfolded or paged through.
  addEventListener("beforeprint", () => {
    for (const details of document.querySelectorAll("details")) details.open = true;
    if (filter) show(Infinity);
  });

  if (!filter) return;
  filter.hidden = false;
  filter.addEventListener("input", () => show(PAGE));
  more.addEventListener("click", () => show(limit * 5));
  show(PAGE);
})();
