// Drives Colyseus's state encoder with the swarm's values, which come on stdin as int16s, and prints its figures.
// Assigning the fields, where Colyseus tracks its changes, is not timed. That favours Colyseus.
import { buffer } from "node:stream/consumers";
import { schema, t, Encoder, Decoder, StateView } from "@colyseus/schema";

const [entities, clients, warmUp, ticks] = process.argv.slice(1).map(Number);
const trace = new Int16Array(new Uint8Array(await buffer(process.stdin)).buffer);
const fields = 5;

Encoder.BUFFER_SIZE = 64 * entities * (clients + 1) + 16384;

const Body = schema({ x: t.int16(), y: t.int16(), vx: t.int16(), vy: t.int16(), health: t.uint8() }, "Body");
const Shared = schema({ bodies: t.map(Body) }, "Shared");
const Viewed = schema({ bodies: t.map(Body).view() }, "Viewed");

function assign(bodies, tick) {
  let at = tick * entities * fields;
  for (const body of bodies) {
    body.x = trace[at++];
    body.y = trace[at++];
    body.vx = trace[at++];
    body.vy = trace[at++];
    body.health = trace[at++];
  }
}

function verify(state, tick) {
  for (let i = 0; i < entities; i++) {
    const { x, y, vx, vy, health } = state.bodies.get(String(i));
    if ([x, y, vx, vy, health].some((value, field) => value !== trace[(tick * entities + i) * fields + field])) {
      throw new Error(`Colyseus decoded entity ${i} wrongly at tick ${tick}`);
    }
  }
}

function medianMicroseconds(milliseconds) {
  return 1000 * milliseconds.slice(warmUp).sort((a, b) => a - b)[ticks >> 1];
}

// play encodes every tick, and then decodes them all, as our own run does. encode returns the first client's patch.
function play(State, prepare) {
  const state = new State();
  const encoder = new Encoder(state);
  const bodies = Array.from({ length: entities }, () => new Body());
  assign(bodies, 0);
  bodies.forEach((body, i) => state.bodies.set(String(i), body));
  const encode = prepare(encoder, bodies);
  const decoder = new Decoder(new State());
  const patches = [], encoding = [], decoding = [];
  let bytes = 0;
  for (let tick = 0; tick < warmUp + ticks; tick++) {
    assign(bodies, tick);
    const start = performance.now();
    const patch = encode();
    encoder.discardChanges();
    encoding.push(performance.now() - start);
    patches.push(new Uint8Array(patch));
    if (tick >= warmUp) bytes += patch.length;
  }
  patches.forEach((patch, tick) => {
    const start = performance.now();
    decoder.decode(patch);
    decoding.push(performance.now() - start);
    if ((patches.length - 1 - tick) % 20 === 0) verify(decoder.state, tick);
  });
  return { bytes: bytes / ticks, encode: medianMicroseconds(encoding), decode: medianMicroseconds(decoding) };
}

const shared = play(Shared, (encoder) => () => encoder.encode());

const viewed = play(Viewed, (encoder, bodies) => {
  const views = Array.from({ length: clients }, () => new StateView());
  for (const view of views) bodies.forEach((body) => view.add(body));
  return () => {
    const cursor = { offset: 0 };
    encoder.encode(cursor);
    const sharedOffset = cursor.offset;
    return views.map((view) => encoder.encodeView(view, sharedOffset, cursor))[0];
  };
});

console.log(JSON.stringify({ Bytes: shared.bytes, EncodeShared: shared.encode, Decode: shared.decode, EncodeViews: viewed.encode }));
