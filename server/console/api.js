// Calls to the control plane. The token lasts as long as the tab.

export const session = {
  token: sessionStorage.getItem("token"),
  role: null,
  tenant: null,
  get mayChange() {
    return this.role === "admin" || this.role === "deploy";
  },
};

export const appPath = (tenant, name) => `/v1/tenants/${encodeURIComponent(tenant)}/apps/${encodeURIComponent(name)}`;

export async function signIn(token) {
  session.token = token;
  const { role, tenant } = await json("GET", "/v1/token");
  if (role === "metrics") throw new Error("This token is for /metrics alone.");
  Object.assign(session, { role, tenant });
  sessionStorage.setItem("token", token);
}

export function signOut() {
  sessionStorage.removeItem("token");
  location.reload();
}

function failure(status, text) {
  if (status === 401 && session.role) signOut();
  const detail = text.startsWith("{") ? JSON.parse(text).detail : "The server did not answer.";
  return Object.assign(new Error(detail), { status });
}

export async function call(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${session.token}` };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body), signal });
  if (!response.ok) throw failure(response.status, await response.text());
  return response;
}

export const json = async (...request) => (await call(...request)).json();

/** For what fetch cannot do: tell an upload's progress, and parse XML under Trusted Types. */
export function transfer(method, path, { body, onProgress, responseType = "" }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.setRequestHeader("Authorization", `Bearer ${session.token}`);
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onreadystatechange = () => {
      if (request.readyState === request.HEADERS_RECEIVED && request.status < 300) request.responseType = responseType;
    };
    request.onloadend = () =>
      request.status >= 200 && request.status < 300
        ? resolve(request.response)
        : reject(failure(request.status, request.response));
    request.send(body);
  });
}
