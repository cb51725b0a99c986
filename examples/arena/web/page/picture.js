// Draws the client's quads on a canvas. A vertex is a window.Vertex: X and Y in pixels, and then R, G, B and A.

const vertexBytes = 24;
const vertexShader = `
  attribute vec2 place; attribute vec4 colour; uniform vec2 size; varying vec4 shade;
  void main() { gl_Position = vec4((place / size - 0.5) * vec2(2, -2), 0, 1); shade = vec4(colour.rgb * colour.a, colour.a); }`;
const fragmentShader = `
  precision mediump float; varying vec4 shade;
  void main() { gl_FragColor = shade; }`;

export class Picture {
  constructor(canvas) {
    this.canvas = canvas;
    this.gl = canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false });
    if (!this.gl) throw new Error("It has no WebGL 2.");
    this.setUp();
    // A phone takes the context from a tab in the background. It gives it back only if the loss is handled.
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => this.setUp());
    this.stage = { X: 0, Y: 0 };
    new ResizeObserver(([{ contentRect }]) => { this.stage = { X: contentRect.width, Y: contentRect.height }; }).observe(canvas);
  }

  setUp() {
    const gl = this.gl, program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, vertexShader], [gl.FRAGMENT_SHADER, fragmentShader]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    for (const [name, count, offset] of [["place", 2, 0], ["colour", 4, 8]]) {
      const attribute = gl.getAttribLocation(program, name);
      gl.enableVertexAttribArray(attribute);
      gl.vertexAttribPointer(attribute, count, gl.FLOAT, false, vertexBytes, offset);
    }
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    gl.clearColor(0x0c / 255, 0x10 / 255, 0x18 / 255, 1);
    this.size = gl.getUniformLocation(program, "size");
    this.indexedQuads = 0;
  }

  // fit gives the canvas the display's own pixels, up to two for each CSS pixel. It returns what the client needs to fill it.
  fit() {
    const density = Math.min(devicePixelRatio, 2);
    const width = Math.round(this.stage.X * density), height = Math.round(this.stage.Y * density);
    if (width !== this.canvas.width || height !== this.canvas.height) Object.assign(this.canvas, { width, height });
    return { Stage: this.stage, Density: density };
  }

  draw(vertices) {
    const gl = this.gl, quads = vertices.length / (4 * vertexBytes), { width, height } = this.canvas;
    if (quads > this.indexedQuads) {
      this.indexedQuads = 2 * quads;
      const corners = [0, 1, 2, 0, 2, 3];
      const indices = new Uint32Array(6 * this.indexedQuads).map((_, i) => 4 * Math.floor(i / 6) + corners[i % 6]);
      gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.STATIC_DRAW);
    }
    gl.viewport(0, 0, width, height);
    gl.uniform2f(this.size, width, height);
    gl.bufferData(gl.ARRAY_BUFFER, vertices, gl.STREAM_DRAW);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.drawElements(gl.TRIANGLES, 6 * quads, gl.UNSIGNED_INT, 0);
  }
}
