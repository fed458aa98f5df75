// The page's requests to server.py. Each returns the reply, or throws an error whose message is meant for the player.
// Such an error has a `status` if the server replied, and none if it could not be reached.

const TIMEOUT_MS = 300_000; // this is long because the first upload may have to wait for the detector to be downloaded

// Request /api/PATH, and return the reply's JSON.
// With a `body`, the request is a POST. A file is sent as it is, and any other body is sent as JSON.
export async function call(path, body) {
  const options = { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) };
  if (body) {
    const isFile = body instanceof Blob;
    options.method = "POST";
    options.headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
    options.body = isFile ? body : JSON.stringify(body);
  }

  let response;
  try {
    response = await fetch(`/api/${path}`, options);
  } catch {
    throw new Error("The server did not answer. Is `guesswhat play` still running?");
  }
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;

  const error = new Error(reply?.error ?? `The server failed (status ${response.status}).`);
  error.status = response.status;
  throw error;
}

// Return a scene: its objects, its number, and its picture as a loaded image.
// The two are loaded together, so that no game is ever shown on another game's picture.
export async function loadScene(number) {
  const scene = await call(`scenes/${number}`);
  const picture = new Image();
  picture.src = `/api/scenes/${number}/picture`;
  picture.alt = "The picture of this game";
  try {
    await picture.decode();
  } catch {
    throw new Error(`Picture ${number} could not be loaded.`);
  }
  return { ...scene, number, picture };
}

// Wait for a request, and return null if the server no longer has what it asked for.
export async function unlessGone(request) {
  try {
    return await request;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}
