// The page's half of deltas.py.

/** Return a function that gives the picture of a frame, in the usual form, by the frame's index. */
export function projector(frames) {
  const looks = frames.flatMap((frame) => frame.picture.looks ?? []);
  return (index) => {
    const { view, uses, places } = frames[index].picture;
    if (!uses) return frames[index].picture;
    let read = 0;
    const shapes = uses.map((number) => {
      const shape = { ...looks[number] };
      for (const name of shape.kind === "line" ? ["x", "y", "x2", "y2"] : ["x", "y"]) shape[name] = places[read++] / 10_000;
      return shape;
    });
    return { view, shapes };
  };
}
