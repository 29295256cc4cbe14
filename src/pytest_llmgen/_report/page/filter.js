// The page reads well without this script, which only adds the filter and opens what a link leads to.
const filter = document.getElementById("filter");

function showMatches() {
  const wanted = filter.value.trim().toLowerCase();
  const matches = (element) => element.dataset.name.toLowerCase().includes(wanted);
  for (const list of document.querySelectorAll(".list:has(> .empty)")) {
    const files = [...list.querySelectorAll("details[data-name]")];
    for (const file of files) {
      const entries = [...file.querySelectorAll("article")];
      for (const entry of entries) entry.hidden = !matches(file) && !matches(entry);
      file.hidden = !matches(file) && entries.every((entry) => entry.hidden);
    }
    const rest = list.querySelector(".rest");
    if (rest) rest.open = rest.firstElementChild.hidden = wanted !== "";
    const shown = files.filter((file) => !file.hidden);
    list.querySelector(".empty").hidden = shown.length > 0;
    if (wanted && shown.length === 1) shown[0].open = true;
  }
}

if (filter) {
  filter.hidden = false;
  filter.addEventListener("input", showMatches);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest(".links a");
  const test = link && document.getElementById(link.hash.slice(1));
  for (let element = test; element; element = element.parentElement.closest("details")) {
    element.hidden = false;
    if (element !== test) element.open = true;
  }
});
