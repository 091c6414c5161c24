// The HTTP client. Each request reads the token again, because a server restart replaces it.

const TOKEN_STORAGE_KEY = "speechdx-token";

export class ApiError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export const UNREACHABLE_ERROR = new ApiError({
  code: "unreachable",
  message: "speechdx is not answering. Check that it is still running in its terminal.",
});

export const getToken = () => localStorage.getItem(TOKEN_STORAGE_KEY) ?? "";
export const saveToken = (value) => localStorage.setItem(TOKEN_STORAGE_KEY, value);

/** Sends a Blob `body` as it is, and any other as JSON. Throws an ApiError unless it gets a 2xx. */
export async function request(method, path, body, token = getToken()) {
  const headers = { Authorization: `Bearer ${token}` };
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw UNREACHABLE_ERROR;
  });
  if (!response.ok) throw toApiError(await response.json());
  return response;
}

export async function callApi(method, path, body) {
  const response = await request(method, `/api/v1${path}`, body);
  return response.status === 204 ? null : response.json();
}

export async function fetchScreen(path, body) {
  const response = await request(body ? "POST" : "GET", `/screens${path}`, body);
  return parseScreen(await response.text());
}

/** Blocks the page. Only for "beforeprint", whose handler must finish synchronously. */
export function fetchScreenSync(path) {
  const xhr = new XMLHttpRequest();
  xhr.open("GET", `/screens${path}`, false);
  xhr.setRequestHeader("Authorization", `Bearer ${getToken()}`);
  try {
    xhr.send();
  } catch {
    throw UNREACHABLE_ERROR;
  }
  if (xhr.status !== 200) throw toApiError(JSON.parse(xhr.responseText));
  return parseScreen(xhr.responseText);
}

/** `innerHTML` is safe here, because the server escapes all user text. */
function parseScreen(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export async function fetchObjectUrl(path) {
  return URL.createObjectURL(await (await request("GET", `/api/v1${path}`)).blob());
}

/** Uses XMLHttpRequest, because `fetch` does not report upload progress. */
export function uploadFile(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open("PUT", `/api/v1${path}`);
    xhr.setRequestHeader("Authorization", `Bearer ${getToken()}`);
    xhr.responseType = "json";
    xhr.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    xhr.onerror = () => reject(UNREACHABLE_ERROR);
    xhr.onload = () => (xhr.status < 300 ? resolve() : reject(toApiError(xhr.response)));
    const form = new FormData();
    form.append("file", file);
    xhr.send(form);
  });
}

function toApiError({ code, message }) {
  if (code === "unauthorized") {
    message = "The page's key is out of date. In a new tab, open the link that the terminal shows.";
  }
  return new ApiError({ code, message });
}
