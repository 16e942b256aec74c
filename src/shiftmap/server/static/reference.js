// Sends an operation's example to this server, and shows what comes back.

for (const form of document.querySelectorAll("form.try")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { method, path } = form.dataset;
    const body = form.querySelector("textarea")?.value;
    const shown = form.querySelector("pre");
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch(new URL(path, location.origin), { method, body, headers });
      shown.textContent = `${response.status} ${response.statusText}\n\n${JSON.stringify(await response.json(), null, 2)}`;
    } catch {
      shown.textContent = "The server did not answer.";
    }
    shown.hidden = false;
  });
}
