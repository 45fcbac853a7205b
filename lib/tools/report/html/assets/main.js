// Reads the page's data, and draws the view that it asks for.

function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const setDark = (dark) => {
    root.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light" : "Dark";
  };
  const button = html("button", {
    id: "theme",
    onclick: () => setDark(root.dataset.theme !== "dark"),
  });
  system.addEventListener("change", () => setDark(system.matches));
  setDark(system.matches);
  return button;
}

function drawPage() {
  const read = (id) => JSON.parse(document.getElementById(id).textContent);
  const data = read("figures");
  const view = { report: reportView, diff: diffView, suite: suiteView }[document.body.dataset.kind];
  const main = html(
    "main",
    view(data, read("charts")),
    data.names_cut_to &&
      note(
        `Names of over ${number(data.names_cut_to)} characters are cut in the middle; --json has them whole.`,
      ),
  );
  const links = [...main.querySelectorAll("section")].map((part) =>
    html("a", { href: `#${part.id}` }, part.firstChild.textContent),
  );
  document.body.append(html("nav", html("b", "gpuscope"), links, themeButton()), main, tooltip());
  // The text report is removed here, and is not a noscript element, so that it also shows when a
  // server's policy blocks this script.
  document.getElementById("text").remove();
}

drawPage();
