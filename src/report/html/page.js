// Sorting, filtering and the theme. The page shows everything without this script.
(() => {
  const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));
  const collator = new Intl.Collator("en", { numeric: true });

  function setUpTheme() {
    const button = document.getElementById("theme");
    const { media } = Array.from(document.styleSheets[0].cssRules).find((rule) =>
      rule.media?.mediaText.includes("dark"),
    );
    button.hidden = false;
    button.addEventListener("click", () => {
      media.mediaText = matchMedia(media.mediaText).matches ? "not all" : "screen";
    });
  }

  function cellValue(cell) {
    if (cell.dataset.value !== undefined) {
      return Number(cell.dataset.value);
    }
    // Badges after a link are no part of the value.
    return (cell.querySelector("a") || cell).textContent;
  }

  // Empty cells go last in both directions.
  function compareValues(a, b, direction) {
    if (a === "" || b === "") {
      return (a === "") - (b === "");
    }
    return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  }

  function setUpSorting(table, headers, rows) {
    headers.forEach((header, column) => {
      const button = document.createElement("button");
      button.type = "button";
      button.append(...header.childNodes);
      header.append(button);
      header.addEventListener("click", () => {
        const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
        for (const other of headers) {
          other.removeAttribute("aria-sort");
        }
        header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
        rows.sort((a, b) => compareValues(a.values[column], b.values[column], direction));
        const sorted = document.createDocumentFragment();
        for (const row of rows) {
          sorted.append(row.element);
        }
        table.tBodies[0].append(sorted);
      });
    });
  }

  function addMenu(form, header, column, rows) {
    const values = Array.from(new Set(rows.map((row) => row.values[column])));
    const choices = values.filter((value) => value !== "").sort(collator.compare);
    if (values.length < 2) {
      return null;
    }
    const label = document.createElement("label");
    const menu = document.createElement("select");
    menu.name = header.dataset.key;
    menu.append(new Option("all", ""), ...choices.map((value) => new Option(value, value)));
    label.append(header.textContent, menu);
    form.querySelector("output").before(label);
    return (row) => menu.value === "" || row.values[column] === menu.value;
  }

  // "threads=2" asks for a column's exact value; any other word may stand anywhere in the row.
  function wordTest(word, headers) {
    const [key, value] = word.split("=");
    const column = headers.findIndex((header) => header.dataset.key === key);
    if (value && column >= 0) {
      return (row) => String(row.values[column]).toLowerCase() === value;
    }
    return (row) => row.text.includes(word);
  }

  function setUpFiltering(headers, rows) {
    const form = document.getElementById("filters");
    const search = form.querySelector("input");
    const menus = headers
      .map((header, column) => header.matches(".t") && addMenu(form, header, column, rows))
      .filter(Boolean);

    function apply() {
      const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
      const tests = menus.concat(words.map((word) => wordTest(word, headers)));
      rows.forEach((row) => {
        row.element.hidden = row.details.hidden = !tests.every((test) => test(row));
      });
      const shown = rows.filter((row) => !row.element.hidden).length;
      form.querySelector("output").value = `${shown} of ${rows.length} cases`;
    }

    form.hidden = false;
    form.addEventListener("input", apply);
    form.addEventListener("change", apply);
    form.addEventListener("submit", (event) => event.preventDefault());
    apply();
  }

  function setUpTable(table) {
    const headers = all("thead th", table);
    const rows = all("tbody tr", table).map((element) => ({
      element,
      values: Array.from(element.cells, cellValue),
      text: Array.from(element.cells, (cell) => cell.textContent.toLowerCase()).join("\n"),
      details: document.getElementById(`case-${element.dataset.number}`).parentElement,
    }));
    setUpFiltering(headers, rows);
    setUpSorting(table, headers, rows);
  }

  function showCase(id) {
    const body = id.startsWith("case-") && document.getElementById(id);
    if (body) {
      body.parentElement.hidden = false;
      body.parentElement.open = true;
      body.previousElementSibling.focus({ preventScroll: true });
      body.scrollIntoView();
    }
  }

  function setUpLinks() {
    document.addEventListener("click", (event) => {
      const { case: number } = event.target.dataset;
      if (number) {
        location.hash = `case-${number}`;
      }
      if (number || event.target.hash) {
        showCase(number ? `case-${number}` : event.target.hash.slice(1));
      }
    });
    addEventListener("hashchange", () => showCase(location.hash.slice(1)));
    showCase(location.hash.slice(1));
  }

  setUpTheme();
  all("#results").forEach(setUpTable);
  setUpLinks();
  addEventListener("beforeprint", () => {
    for (const more of all(".more")) {
      more.open = true;
    }
  });
})();
