// Drives Colyseus's state encoder with the swarm's values, which come on stdin as int16s. After them, each pair of int16s
// orders a turn of so many ticks, of which the last so many are timed, and gets a line of figures.
// Assigning the fields, where Colyseus tracks its changes, is not timed. That favours Colyseus.
import { readSync, writeSync } from "node:fs";
import { schema, t, Encoder, Decoder, StateView } from "@colyseus/schema";

const mode = process.argv[1];
const [entities, clients, warmUp, ticks] = process.argv.slice(2).map(Number);
const fields = 5;
const trace = read((warmUp + ticks) * entities * fields);

// read returns null once stdin has ended.
function read(count) {
  const bytes = new Uint8Array(2 * count);
  for (let at = 0, got; at < bytes.length; at += got) {
    if ((got = readSync(0, bytes, at, bytes.length - at)) === 0) return null;
  }
  return new Int16Array(bytes.buffer);
}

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

function medianMicroseconds(milliseconds, counted) {
  return 1000 * milliseconds.slice(-counted).sort((a, b) => a - b)[counted >> 1];
}

// player returns a function that plays a turn: it encodes every tick, and then decodes them all, as our own run does.
// prepare returns a function that encodes a tick, and returns the first client's patch.
function player(State, prepare) {
  const state = new State();
  const encoder = new Encoder(state);
  const bodies = Array.from({ length: entities }, () => new Body());
  assign(bodies, 0);
  bodies.forEach((body, i) => state.bodies.set(String(i), body));
  const encode = prepare(encoder, bodies);
  const decoder = new Decoder(new State());
  let played = 0, bytes = 0;
  return (count, counted) => {
    const patches = [], encoding = [], decoding = [];
    for (const end = played + count; played < end; played++) {
      assign(bodies, played);
      const start = performance.now();
      const patch = encode();
      encoder.discardChanges();
      encoding.push(performance.now() - start);
      patches.push(new Uint8Array(patch));
      if (played >= warmUp) bytes += patch.length;
    }
    for (const patch of patches) {
      const start = performance.now();
      decoder.decode(patch);
      decoding.push(performance.now() - start);
    }
    verify(decoder.state, played - 1);
    return { bytes: bytes / Math.max(1, played - warmUp), encode: medianMicroseconds(encoding, counted), decode: medianMicroseconds(decoding, counted) };
  };
}

function withViews(encoder, bodies) {
  const views = Array.from({ length: clients }, () => new StateView());
  for (const view of views) bodies.forEach((body) => view.add(body));
  return () => {
    const cursor = { offset: 0 };
    encoder.encode(cursor);
    const sharedOffset = cursor.offset;
    return views.map((view) => encoder.encodeView(view, sharedOffset, cursor))[0];
  };
}

// A process plays one mode only, so that V8 optimises for that one.
const play = mode === "views" ? player(Viewed, withViews) : player(Shared, (encoder) => () => encoder.encode());
for (let order; (order = read(2)); ) {
  writeSync(1, JSON.stringify(play(...order)) + "\n");
}
