// Fetches the Go program, and starts it.

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path}: ${response.status} ${response.statusText}`);
  return response;
}

// withProgress moves a <progress> as a response is read. It counts bytes after decompression, as its size does.
function withProgress(response, size, progress) {
  progress.max = size;
  progress.value = 0;
  const counter = new TransformStream({
    transform(chunk, next) {
      progress.value += chunk.length;
      next.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter), { headers: { "Content-Type": "application/wasm" } });
}

// loadClient returns the functions that client/main.go exports. It calls stopped if the program ever ends.
export async function loadClient(progress, stopped) {
  progress.hidden = false;
  try {
    const settings = await (await get("settings.json")).json();
    const go = new Go();
    const download = withProgress(await get(settings.program), settings.programBytes, progress);
    const { instance } = await WebAssembly.instantiateStreaming(download, go.importObject);
    return await new Promise((ready) => {
      globalThis.arena = { ...settings, url: new URL("play", location.href).href, ready };
      go.run(instance).finally(stopped);
    });
  } finally {
    progress.hidden = true;
  }
}
