// Between the desk of a cluster report and the lines of labels.csv, which alone carries work to another report.

// A larger class_number was not written here, and would only make the list of classes long.
const MAX_CLASS_NUMBER = 9999;

const imageNamed = new Map(data.names.map((name, image) => [comparable(name), image]));
const imageOf = (line) => imageNamed.get(comparable(line.item));
const reviewPlaces = new Map(data.review.map((image, at) => [image, data.places[at]]));
const isFitted = (image) => data.clusters[image] !== NONE;

// For each picture that has copies, all its files. Only the first is on the desk.
const copiesOf = new Map();
for (const [copy, original] of data.copies.filter((pair) => pair.every(isFitted))) {
  if (!copiesOf.has(original)) copiesOf.set(original, [original]);
  copiesOf.get(original).push(copy);
}

// Each image's line, if it has one yet; the lines of images that this report lacks; and the images that a file lacked.
let lineOf, absentLines, added;

// ---- From the desk to lines

function labelNow(image) {
  const line = lineOf[image];
  if (classOf[image] === NONE) return reviewPlaces.has(image) ? "" : line?.label ?? "";
  if (classOf[image] !== LEFT_OUT) return nameOf(classOf[image]);
  // In a file of `label`, which has digests, a label that has become empty would be asked again.
  return line?.digest && line.label !== "" ? "left out" : "";
}

// A guess of `label` that had another label would be read as corrected by hand, so here it becomes the cluster's.
function originWith(label, line) {
  if (!line) return "cluster";
  return isGuess(line) && label !== line.label ? "cluster" : line.origin;
}

function originNow(image) {
  if (reviewPlaces.has(image)) return reviewPlaces.get(image) + (classOf[image] === LEFT_OUT ? JUNK_IN_REVIEW : "");
  return isFitted(image) ? originWith(labelNow(image), lineOf[image]) : "withheld";
}

function currentLines() {
  const present = data.names.map((item, image) => ({
    ...lineOf[image],
    item,
    label: labelNow(image),
    origin: originNow(image),
    ...(data.groups && { group: data.groups[image] }),
    ...data.features,
    class_number: classOf[image] < 0 ? "" : String(classOf[image]),
  }));
  return [...present, ...absentLines.map(withClassAsNow)];
}

// An absent image's class has been renamed or merged along with the others.
function withClassAsNow({ line, id }) {
  if (id === NONE) return line;
  const label = id === LEFT_OUT ? "left out" : nameOf(id);
  return { ...line, label, origin: originWith(label, line), class_number: id === LEFT_OUT ? "" : String(id) };
}

// ---- From lines to the desk

const hasClass = (line) => line.label !== "" && !isLeftOut(line.label);

// Make the classes of the lines, and return their ids by label in lower case. A class keeps its number, and so its
// colour. In a file without numbers it takes that of an image's cluster.
function makeClasses(lines) {
  const ids = new Map();
  const wishes = [
    (line) => line.label.match(/^cluster (\d+)$/)?.[1],
    (line) => line.class_number?.match(/^\d+$/)?.[0],
    (line) => (isByPerson(line) ? undefined : data.clusters[imageOf(line)]),
    () => Math.max(names.length, data.clusterNames.length),
  ];
  names = [];
  for (const wish of wishes) {
    for (const line of lines.filter(hasClass)) {
      const id = Number(wish(line));
      const isFree = id >= 0 && (id <= MAX_CLASS_NUMBER || id === names.length) && names[id] === undefined;
      if (!isFree || ids.has(line.label.toLowerCase())) continue;
      ids.set(line.label.toLowerCase(), id);
      names[id] = line.label === `cluster ${id}` ? "" : line.label;
    }
  }
  names = Array.from(names, (name) => name ?? null);
  return ids;
}

// Among copies, a person's line beats a guess, and a new file takes after a known one.
function shareAmongCopies() {
  for (const files of copiesOf.values()) {
    const known = files.map((image) => lineOf[image]).filter(Boolean);
    const byPerson = known.find(isByPerson);
    const source = byPerson ?? known[0];
    for (const image of source ? files : []) {
      const own = lineOf[image];
      if (!own || (byPerson && !isByPerson(own))) lineOf[image] = { ...own, label: source.label, origin: source.origin };
    }
  }
}

// An image without a class goes where most of its cluster went.
function placeTheRest() {
  const votes = data.clusterNames.map(() => new Map());
  data.clusters.forEach((cluster, image) => {
    if (cluster !== NONE && classOf[image] !== NONE) votes[cluster].set(classOf[image], (votes[cluster].get(classOf[image]) ?? 0) + 1);
  });
  const usual = votes.map((counts) => [...counts].sort((a, b) => b[1] - a[1])[0]?.[0]);
  data.clusters.forEach((cluster, image) => {
    if (cluster === NONE || classOf[image] !== NONE) return;
    usual[cluster] ??= named(`new cluster ${cluster}`) ?? names.push(`new cluster ${cluster}`) - 1;
    classOf[image] = usual[cluster];
  });
}

// Set the desk to what the lines say.
function adopt(lines) {
  const ids = makeClasses(lines);
  const idOf = (line) => (hasClass(line) ? ids.get(line.label.toLowerCase()) : LEFT_OUT);
  const isAside = (line) => isReview(line) || line.origin === "withheld";
  lineOf = [];
  absentLines = [];
  for (const line of lines) {
    const image = imageOf(line);
    if (image === undefined) absentLines.push({ line, id: hasClass(line) ? idOf(line) : NONE });
    else if (!isFitted(image) || !isAside(line)) lineOf[image] = line;
    // An image that has been clustered is no longer part of a review. Its answer stands, if it had one.
    else if (isByPerson(line)) lineOf[image] = { ...line, origin: "moved" };
    else lineOf[image] = { ...line, origin: "cluster", label: undefined };
  }
  added = new Set([...data.names.keys()].filter((image) => !lineOf[image]));
  shareAmongCopies();
  classOf = Int32Array.from(data.names, (_, image) => {
    const line = lineOf[image];
    if (line?.label === undefined) return NONE;
    return isFitted(image) || (reviewPlaces.has(image) && isByPerson(line)) ? idOf(line) : NONE;
  });
  moved = new Set([...data.names.keys()].filter((image) => lineOf[image] && isByPerson(lineOf[image])));
  placeTheRest();
}

// The file's lines, and those of this page that hold a person's word where the file has none.
function withAnswersKept(lines) {
  const byItem = new Map(lines.map((line) => [comparable(line.item), line]));
  let nKept = 0;
  for (const own of currentLines().filter(isByPerson)) {
    const theirs = byItem.get(comparable(own.item));
    if (theirs && isByPerson(theirs)) continue;
    byItem.set(comparable(own.item), { ...own, ...theirs, label: own.label, origin: own.origin, class_number: own.class_number });
    nKept += 1;
  }
  return { merged: [...byItem.values()], nKept };
}

// Throws the reason why this report cannot go on with the lines, if there is one.
function checkFit(lines) {
  const present = lines.filter((line) => imageOf(line) !== undefined);
  if (!present.length) throw new Error("it names none of these images");
  // Labels that were shaped by this report's review images would flatter its bound, and another review would be lost.
  if (present.some((line) => isReview(line) !== reviewPlaces.has(imageOf(line)))) throw new Error("its review images are not this report's");
}
