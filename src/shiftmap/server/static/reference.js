// Draws the API's reference with Swagger UI, in the page's theme.

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function followTheme() {
  const { theme } = root.dataset;
  root.classList.toggle("dark-mode", theme ? theme === "dark" : prefersDark.matches);
}

followTheme();
prefersDark.addEventListener("change", followTheme);
new MutationObserver(followTheme).observe(root, { attributeFilter: ["data-theme"] });

SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#reference",
  tryItOutEnabled: true,
  validatorUrl: null, // the default is a service on the internet
});
