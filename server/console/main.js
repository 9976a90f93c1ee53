// Signs in, and shows the page that the address names: "#/" or "#/TENANT/APP[/TAB]".
import { session, signIn, signOut } from "./api.js";
import { showApp } from "./app.js";
import { acceptDrops } from "./deploy.js";
import { keepPolling } from "./live.js";
import { showOverview } from "./overview.js";
import { button, element, field, fill } from "./page.js";

const main = document.querySelector("main");
let visit = new AbortController();

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, tenant, name, tab] = location.hash.split("/");
  try {
    await (name ? showApp(main, signal, tenant, name, tab) : showOverview(main, signal));
  } catch (error) {
    if (!signal.aborted) fill(main, element("p.error", {}, error.message), element("a", { href: "#/" }, "All apps"));
  }
}

async function enter(token) {
  await signIn(token);
  fill(
    document.querySelector("#session"),
    [session.tenant, session.role].filter(Boolean).join(" · "),
    button("Sign out", signOut),
  );
  if (session.mayChange) acceptDrops();
  addEventListener("hashchange", route);
  keepPolling();
  route();
}

function askForToken() {
  const failure = element("p.error");
  const onsubmit = (event) => {
    event.preventDefault();
    enter(event.target.token.value.trim()).catch(
      (error) =>
        (failure.textContent = error.status === 401 ? "The token is wrong, expired or revoked." : error.message),
    );
  };
  fill(
    main,
    element(
      "form.card.stack.sign-in",
      { onsubmit },
      element("h1", {}, "Sign in"),
      field("Token", { name: "token", type: "password", required: true, autofocus: true }),
      element("small", {}, "Use one from sunda token create, or admin.token in the server's state directory."),
      failure,
      element("button.main", {}, "Sign in"),
    ),
  );
}

if (session.token) enter(session.token).catch(askForToken);
else askForToken();
