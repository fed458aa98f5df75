// The requests. Each gives a whole reply, or throws an error whose message is meant for the player.
const PATIENCE_MS = 300_000; // the first photo waits for the detector's download

export async function call(path, body) {
  const [type, content] = body instanceof Blob ? ["octet-stream", body] : ["json", JSON.stringify(body)];
  const post = body && { method: "POST", headers: { "Content-Type": `application/${type}` }, body: content };
  const response = await fetch(`/api/${path}`, { ...post, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The server did not answer. Is `guesswhat play` still running?");
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  throw Object.assign(new Error(reply?.error ?? `The server failed (status ${response.status}).`), { status: response.status });
}

// The picture is loaded with its objects, so that no game is ever shown on another's picture.
export async function loadScene(number) {
  const scene = await call(`scenes/${number}`);
  const picture = Object.assign(new Image(), { src: `/api/scenes/${number}/picture`, alt: "The picture of this game" });
  await picture.decode().catch(() => { throw new Error(`Picture ${number} could not be loaded.`); });
  return { ...scene, number, picture };
}
