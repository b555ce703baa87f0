
// The 3D view is rasterised here, not by WebGL, which machines without a GPU often lack.

const unpack = (text, Type) => {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Type(bytes.buffer);
};

function readObject(box) {
  const { kind, colour } = box.dataset;
  const points = unpack(box.dataset.points, Float32Array);
  const isMesh = kind === "solid" || kind === "transparent";
  const detail = unpack(box.dataset.detail, isMesh ? Uint32Array : Float32Array);
  const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const normals = isMesh ? vertexNormals(points, detail) : null;
  return { box, kind, rgb, points, detail, normals };
}

function vertexNormals(points, triangles) {
  const normals = new Float32Array(points.length);
  for (let t = 0; t < triangles.length; t += 3) {
    const a = 3 * triangles[t], b = 3 * triangles[t + 1], c = 3 * triangles[t + 2];
    for (let i = 0; i < 3; i++) {
      const j = (i + 1) % 3, k = (i + 2) % 3;
      const part = (points[b + j] - points[a + j]) * (points[c + k] - points[a + k])
        - (points[b + k] - points[a + k]) * (points[c + j] - points[a + j]);
      normals[a + i] += part;
      normals[b + i] += part;
      normals[c + i] += part;
    }
  }
  return normals;
}

// Pixels with a depth each. Depth grows towards the viewer.
class Raster {
  constructor(image) {
    Object.assign(this, { width: image.width, height: image.height, pixels: image.data });
    this.depth = new Float32Array(image.width * image.height);
  }

  clear() {
    new Uint32Array(this.pixels.buffer).fill(0xff231a14);
    this.depth.fill(-Infinity);
  }

  // `facing` is 1 where the surface looks at the viewer and 0 at its rim.
  plot(x, y, z, facing, rgb, isTransparent) {
    const at = y * this.width + x;
    if (x < 0 || x >= this.width || !(z > this.depth[at])) return;
    const opacity = isTransparent ? 0.1 + 0.3 * (1 - facing) : 1;
    const light = isTransparent ? 1.35 : 0.45 + 0.75 * facing;
    if (!isTransparent) this.depth[at] = z;
    for (let i = 0; i < 3; i++) this.pixels[4 * at + i] += opacity * (rgb[i] * light - this.pixels[4 * at + i]);
  }

  sphere(cx, cy, cz, radius, rgb, isRing) {
    const right = Math.min(this.width - 1, cx + radius), bottom = Math.min(this.height - 1, cy + radius);
    for (let y = Math.max(0, Math.ceil(cy - radius)); y <= bottom; y++) {
      for (let x = Math.max(0, Math.ceil(cx - radius)); x <= right; x++) {
        const rise = Math.sqrt(radius * radius - (x - cx) ** 2 - (y - cy) ** 2);
        if (!(rise >= 0) || (isRing && Math.hypot(x - cx, y - cy) < radius - 2)) continue;
        this.plot(x, y, cz + rise, isRing ? 1 : rise / radius, rgb, false);
      }
    }
  }

  // `v` holds x, y, depth and facing for each vertex; a, b and c are offsets into it.
  triangle(v, a, b, c, rgb, isTransparent) {
    const ax = v[a], ay = v[a + 1], bx = v[b] - ax, by = v[b + 1] - ay, cx = v[c] - ax, cy = v[c + 1] - ay;
    const area = bx * cy - by * cx;
    const left = Math.max(0, Math.ceil(ax + Math.min(0, bx, cx)));
    const right = Math.min(this.width - 1, ax + Math.max(0, bx, cx));
    const bottom = Math.min(this.height - 1, ay + Math.max(0, by, cy));
    for (let y = Math.max(0, Math.ceil(ay + Math.min(0, by, cy))); y <= bottom; y++) {
      for (let x = left; x <= right; x++) {
        const s = ((x - ax) * cy - (y - ay) * cx) / area, t = (bx * (y - ay) - by * (x - ax)) / area, r = 1 - s - t;
        if (!(r > 0 && s >= 0 && t >= 0)) continue;
        this.plot(x, y, r * v[a + 2] + s * v[b + 2] + t * v[c + 2], r * v[a + 3] + s * v[b + 3] + t * v[c + 3], rgb, isTransparent);
      }
    }
  }

  drawObject({ kind, rgb, points, detail, normals }, { axes, origin, scale }) {
    const along = (axis, from, at) => axis[0] * from[at] + axis[1] * from[at + 1] + axis[2] * from[at + 2];
    const count = points.length / 3;
    const v = new Float32Array(4 * count);
    for (let n = 0; n < count; n++) {
      for (let i = 0; i < 3; i++) v[4 * n + i] = origin[i] + scale * along(axes[i], points, 3 * n);
      if (normals) {
        const length = Math.hypot(normals[3 * n], normals[3 * n + 1], normals[3 * n + 2]) || 1;
        v[4 * n + 3] = Math.abs(along(axes[2], normals, 3 * n)) / length;
        // The triangles of a tiny blob may all fall between pixels.
        if (kind === "solid") this.plot(Math.round(v[4 * n]), Math.round(v[4 * n + 1]), v[4 * n + 2] - 1, 0.7, rgb, false);
      } else {
        this.sphere(v[4 * n], v[4 * n + 1], v[4 * n + 2], Math.max(kind === "rings" ? 4 : 2.2, (scale * detail[n]) / 2), rgb, kind === "rings");
      }
    }
    for (let t = 0; normals && t < detail.length; t += 3) {
      this.triangle(v, 4 * detail[t], 4 * detail[t + 1], 4 * detail[t + 2], rgb, kind === "transparent");
    }
  }
}

// The three axes and a scale bar.
function annotate(context, { axes, scale }) {
  const { width, height } = context.canvas;
  const decade = 10 ** Math.floor(Math.log10(160 / scale));
  const bar = decade * ([5, 2].find((digit) => digit * decade * scale <= 160) ?? 1);
  Object.assign(context, { strokeStyle: "#b4bdca", fillStyle: "#b4bdca", font: "13px system-ui, sans-serif", textAlign: "center" });
  context.beginPath();
  [..."xyz"].forEach((name, i) => {
    context.moveTo(60, height - 60);
    context.lineTo(60 + 34 * axes[0][i], height - 60 + 34 * axes[1][i]);
    context.fillText(name, 60 + 45 * axes[0][i], height - 56 + 45 * axes[1][i]);
  });
  context.stroke();
  context.fillRect(width - 30 - bar * scale, height - 30, bar * scale, 2);
  context.fillText(`${Number(bar.toPrecision(1))} mm`, width - 30 - (bar * scale) / 2, height - 38);
}

function scene(figure) {
  const canvas = figure.querySelector("canvas");
  const context = canvas.getContext("2d");
  const image = context.createImageData(canvas.width, canvas.height);
  const raster = new Raster(image);
  // Transparent meshes come last, to be blended over what they enclose.
  const objects = [...figure.querySelectorAll("input")].map(readObject);
  objects.sort((a, b) => (a.kind === "transparent") - (b.kind === "transparent"));

  const low = [Infinity, Infinity, Infinity], high = low.map((end) => -end);
  for (const { points } of objects) {
    points.forEach((value, n) => {
      if (value < low[n % 3]) low[n % 3] = value;
      if (value > high[n % 3]) high[n % 3] = value;
    });
  }
  const centre = low.map((end, i) => (end + high[i]) / 2);
  const diagonal = Math.hypot(...low.map((end, i) => high[i] - end));
  const size = diagonal > 0 && diagonal < Infinity ? diagonal : 1;
  const initialView = { azimuth: -0.6, tilt: 0.42, zoom: 1, x: canvas.width / 2, y: canvas.height / 2 };
  let view = { ...initialView }, isFramePending = false;

  const draw = () => {
    isFramePending = false;
    const c = Math.cos(view.azimuth), s = Math.sin(view.azimuth), up = Math.cos(view.tilt), over = Math.sin(view.tilt);
    const axes = [[c, -s, 0], [-s * over, -c * over, -up], [-s * up, -c * up, over]];
    const scale = (view.zoom * 0.98 * canvas.height) / size;
    const origin = [view.x, view.y, 0].map((at, i) => at - scale * axes[i].reduce((sum, a, j) => sum + a * centre[j], 0));
    raster.clear();
    for (const object of objects) if (object.box.checked) raster.drawObject(object, { axes, origin, scale });
    context.putImageData(image, 0, 0);
    annotate(context, { axes, scale });
  };
  const change = (changes) => {
    view = { ...view, ...changes };
    if (!isFramePending) requestAnimationFrame(draw);
    isFramePending = true;
  };
  const rotate = (x, y) => change({ azimuth: view.azimuth + x / 120, tilt: Math.max(-1.57, Math.min(1.57, view.tilt + y / 120)) });

  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = ({ buttons, shiftKey, movementX, movementY }) => {
    if (buttons && shiftKey) change({ x: view.x + movementX, y: view.y + movementY });
    else if (buttons) rotate(movementX, movementY);
  };
  canvas.onwheel = (event) => {
    if (document.activeElement !== canvas) return;
    event.preventDefault();
    change({ zoom: Math.max(0.3, Math.min(30, view.zoom * 1.15 ** -Math.sign(event.deltaY))) });
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] }[event.key];
    if (!step) return;
    event.preventDefault();
    rotate(...step);
  };
  canvas.ondblclick = () => change(initialView);
  figure.onchange = () => change({});
  draw();
}

document.querySelectorAll(".scene").forEach(scene);
