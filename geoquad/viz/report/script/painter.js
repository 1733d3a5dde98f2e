// Shapes on one canvas, as an object for each would be too slow.

const VISIBLE = 5; // pixels; a smaller shape can get a dot
const CROWD = 20000; // in more shapes than this, one of a pixel or two is drawn as a speck
const ARROW_STEP = 90; // pixels

class Painter {
  constructor(canvas, shapes) {
    Object.assign(this, { canvas, shapes, pen: canvas.getContext("2d") });
  }

  // Wipe the canvas for a `view`, which is a box, at `zoom` pixels to a unit.
  begin(view, zoom, size) {
    const { canvas, pen } = this, ratio = devicePixelRatio;
    Object.assign(this, { view, zoom, area: size.x * size.y });
    Object.assign(canvas, { width: size.x * ratio, height: size.y * ratio });
    Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });
    pen.scale(ratio, ratio);
    pen.lineJoin = pen.lineCap = "round";
  }

  sees(i, [west, south, east, north] = this.view) {
    const { boxes } = this.shapes;
    return boxes[4 * i] <= east && boxes[4 * i + 2] >= west && boxes[4 * i + 1] <= north && boxes[4 * i + 3] >= south;
  }

  // The width and the height, in pixels, of the part of a shape's box that is in view.
  seenSides(i) {
    const box = this.shapes.box(i), { view } = this;
    return [0, 1].map((k) => (Math.min(box[k + 2], view[k + 2]) - Math.max(box[k], view[k])) * this.zoom);
  }

  // About what share of the canvas the outlines of shapes would cover, a pixel wide.
  ink(positions) {
    let pixels = 0;
    for (const i of positions) {
      const box = this.shapes.box(i), [wide, high] = this.seenSides(i), sides = box[2] - box[0] + box[3] - box[1];
      pixels += Math.max(sides && (this.shapes.lengths[i] * (wide + high)) / sides, 9);
    }
    return pixels / this.area;
  }

  // The same for their insides, as a share of the canvas or of `whole` if that is a smaller box.
  cover(positions, whole) {
    let pixels = 0;
    for (const i of positions) {
      const box = this.shapes.box(i), [wide, high] = this.seenSides(i), area = this.shapes.areas[i];
      if (area > 0) pixels += (wide * high * area) / ((box[2] - box[0]) * (box[3] - box[1]));
    }
    return pixels / Math.min(this.area, whole[2] * whole[3] * this.zoom ** 2);
  }

  pixel(vertex) {
    const { xy } = this.shapes;
    return [(xy[2 * vertex] - this.view[0]) * this.zoom, (this.view[3] - xy[2 * vertex + 1]) * this.zoom];
  }

  isSmall(i) {
    // A line is drawn with a width, so it is seen at half the length.
    return this.shapes.sizes[i] * this.zoom * (this.shapes.kind(i) === LINE ? 2 : 1) < VISIBLE;
  }

  trace(i) {
    const { shapes } = this, areas = new Path2D(), lines = new Path2D(), dots = [];
    for (let run = shapes.runs[i]; run < shapes.runs[i + 1]; run++) {
      const start = shapes.starts[run], end = shapes.starts[run + 1], kind = shapes.kinds[run];
      if (kind === POINT) { dots.push(this.pixel(start)); continue; }
      const path = kind === RING ? areas : lines;
      let [x, y] = this.pixel(start);
      path.moveTo(x, y);
      for (let v = start + 1; v < end; v++) {
        const [east, south] = this.pixel(v);
        if (v < end - 1 && Math.abs(east - x) + Math.abs(south - y) < 0.7) continue;
        path.lineTo((x = east), (y = south));
      }
    }
    return { areas, lines, dots };
  }

  // Polygons have a `fill` and an `edge`; lines and points have a `colour`.
  paint(positions, { fill, edge, width, colour = edge, line = width, dot }) {
    const { pen, shapes } = this, dots = [], least = positions.length > CROWD ? 2 : 0;
    for (const i of positions) {
      const kind = shapes.kind(i);
      pen.fillStyle = kind === RING ? fill : colour;
      if (side(shapes.box(i)) * this.zoom < least) {
        const [x, y] = this.pixel(shapes.spots[i]);
        pen.fillRect(x - 1, y - 1, 2, 2);
        continue;
      }
      const traced = this.trace(i), mixed = shapes.runs[i + 1] - shapes.runs[i] > 1;
      if (kind === RING || mixed) {
        Object.assign(pen, { fillStyle: fill, strokeStyle: edge, lineWidth: width }).fill(traced.areas);
        pen.stroke(traced.areas);
      }
      if (kind === LINE || mixed) Object.assign(pen, { strokeStyle: colour, lineWidth: line }).stroke(traced.lines);
      for (const each of traced.dots) dots.push(each);
    }
    this.dots(dots, colour, dot);
  }

  // A dot on each shape that is too small to see.
  mark(positions, colour, radius) {
    const small = positions.filter((i) => this.isSmall(i));
    this.dots(small.map((i) => this.pixel(this.shapes.spots[i])), colour, radius);
  }

  dots(pixels, colour, radius) {
    const { pen } = this;
    pen.fillStyle = colour;
    for (const [x, y] of pixels) {
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  // A dot on each end of a line. The first is the larger, so that both show where they coincide.
  ends(i, colours) {
    const { starts, runs } = this.shapes;
    const pixels = [starts[runs[i]], starts[runs[i + 1]] - 1].map((vertex) => this.pixel(vertex));
    pixels.forEach((pixel, k) => {
      this.dots([pixel], "#fff", 9.5 - 3 * k);
      this.dots([pixel], colours[k], 8 - 3 * k);
    });
  }

  // Arrowheads along lines, in the order of their vertices.
  arrows(positions, colour) {
    const { pen, shapes, canvas } = this, reach = Math.hypot(canvas.width, canvas.height);
    pen.fillStyle = colour;
    for (const i of positions) {
      let ahead = ARROW_STEP / 2;
      for (let v = shapes.starts[shapes.runs[i]] + 1; v < shapes.starts[shapes.runs[i + 1]]; v++) {
        const [x, y] = this.pixel(v - 1), [east, south] = this.pixel(v), length = Math.hypot(east - x, south - y);
        const dx = (east - x) / length, dy = (south - y) / length, nearest = -x * dx - y * dy;
        // Close up, a step may be millions of pixels long. Only its part near the canvas counts.
        const skipped = Math.max(Math.floor((Math.min(nearest - reach, length) - ahead) / ARROW_STEP), 0) || 0;
        for (let at = ahead + skipped * ARROW_STEP; at < Math.min(length, nearest + reach); at += ARROW_STEP) {
          const [a, b] = [x + dx * at, y + dy * at];
          pen.beginPath();
          pen.moveTo(a + 6 * dx, b + 6 * dy);
          pen.lineTo(a - 6 * dx - 5 * dy, b - 6 * dy + 5 * dx);
          pen.lineTo(a - 6 * dx + 5 * dy, b - 6 * dy - 5 * dx);
          pen.fill();
        }
        ahead = (((ahead - length) % ARROW_STEP) + ARROW_STEP) % ARROW_STEP;
      }
    }
  }

  hits(i, x, y) {
    const { pen } = this, { areas, lines, dots } = this.trace(i);
    if (this.isSmall(i)) dots.push(this.pixel(this.shapes.spots[i]));
    pen.save();
    pen.resetTransform();
    pen.lineWidth = 8;
    const inside = pen.isPointInPath(areas, x, y) || dots.some((dot) => Math.hypot(dot[0] - x, dot[1] - y) < 8);
    const near = inside || pen.isPointInStroke(areas, x, y) || pen.isPointInStroke(lines, x, y);
    pen.restore();
    return { inside, near };
  }
}
