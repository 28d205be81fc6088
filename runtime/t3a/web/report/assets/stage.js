// The picture under review: zoomed, brightened, with the boxes where the model looked, or playing as a clip.

import { $, el, fill } from "./basics.js";

const MOST_ZOOM = 12;
const SWIPE = 50; // pixels
const STAND_INS = { kept: "the picture that was kept of its visit", thumbnail: "its stored thumbnail" };
const NO_PICTURE = {
  none: "The original is gone, and no thumbnail is stored.",
  hidden: "This visit may show a person or a vehicle, so its pictures are withheld.",
};
// `frame` is the one that is wanted, and `shown` the one on the screen. x and y shift it, in shares of the picture.
export const stage = { frame: null, shown: null, scale: 1, x: 0, y: 0, light: 0 };
const fingers = new Map();

export const hasPicture = (frame) => !(frame.picture in NO_PICTURE);
export const pictureAt = (id, width) => `v1/frames/${id}/picture${width ? `?width=${width}` : ""}`;

// Resolves to the image, or to null. A phone gets the original only when it zooms.
export async function load(frame) {
  if (!frame || !hasPicture(frame)) return null;
  const src = pictureAt(frame.id, frame.picture === "original" && innerWidth <= 700 && stage.scale === 1 && 1280);
  const image = el("img", { src, id: "picture", alt: "The picture under review", draggable: false });
  return image.decode().then(() => image, () => null);
}

export function clearStage() {
  stage.frame = stage.shown = null;
  $("canvas").hidden = true;
  $("caption").textContent = "";
  stopClip();
  zoomTo(1);
}

function boxesOf({ picture, detections, box }) {
  if (picture === "thumbnail") return []; // which is a crop already
  return detections?.length ? detections : box && box[2] * box[3] < 0.99 ? [{ box }] : [];
}

// Resolves once the frame is on the screen, or the caption says why it is not. Until then the last one stays.
export async function showFrame(frame) {
  stage.frame = frame;
  stopClip();
  const image = await load(frame);
  if (stage.frame !== frame) return;
  stage.shown = image && frame;
  const lost = frame.file ? "The original is no longer where it was read" : "This frame came without a file";
  const standIn = frame.picture in STAND_INS ? `${lost}, so this is ${STAND_INS[frame.picture]}.` : "";
  $("caption").textContent = image ? standIn : (NO_PICTURE[frame.picture] ?? "The picture could not be loaded.");
  $("canvas").hidden = !image;
  if (!image) return;
  $("boxes").disabled = !boxesOf(frame).length;
  $("stage").classList.toggle("small", frame.picture === "thumbnail");
  $("stage").style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
  fill($("canvas"), image, boxesOf(frame).map(outline));
}

function outline({ box, label }) {
  const node = el("div", { className: "box" }, label && el("span", {}, label));
  ["left", "top", "width", "height"].forEach((side, at) => (node.style[side] = `${100 * box[at]}%`));
  return node;
}

function place() {
  const [canvas, frame] = [$("canvas"), $("stage")];
  const within = (shift, room, size) => {
    const most = Math.max(0, (stage.scale - room / (size || 1)) / 2);
    return Math.max(-most, Math.min(shift, most));
  };
  stage.x = within(stage.x, frame.clientWidth, canvas.offsetWidth);
  stage.y = within(stage.y, frame.clientHeight, canvas.offsetHeight);
  canvas.style.transform = `translate(${100 * stage.x}%, ${100 * stage.y}%) scale(${stage.scale})`;
  frame.style.setProperty("--scale", stage.scale);
  frame.classList.toggle("zoomed", stage.scale > 1);
  $("zoom").ariaPressed = stage.scale > 1;
}

// The point under `pointer` stays where it is.
function zoomTo(wanted, pointer) {
  const [before, scale] = [stage.scale, Math.max(1, Math.min(wanted, MOST_ZOOM))];
  if (pointer) {
    const { left, top, width, height } = $("canvas").getBoundingClientRect();
    stage.x -= ((pointer.clientX - left) / (width || 1) - 0.5) * (scale - before);
    stage.y -= ((pointer.clientY - top) / (height || 1) - 0.5) * (scale - before);
  }
  stage.scale = scale;
  place();
  if (before === 1 && scale > 1 && stage.shown) showFrame(stage.frame);
}

export function toggleZoom() {
  if (stage.scale > 1) return zoomTo(1);
  const [x, y, width, height] = (stage.shown && boxesOf(stage.shown)[0]?.box) ?? [0, 0, 1, 1];
  const scale = Math.max(2.5, Math.min(0.8 / Math.max(width, height), 6));
  stage.x = (0.5 - x - width / 2) * scale;
  stage.y = (0.5 - y - height / 2) * scale;
  zoomTo(scale);
}

export function pan(right, down) {
  stage.x += right / ($("canvas").offsetWidth || 1);
  stage.y += down / ($("canvas").offsetHeight || 1);
  place();
}

export function brighten() {
  $("stage").dataset.light = stage.light = (stage.light + 1) % 3;
  $("brighten").ariaPressed = stage.light > 0;
}

export function toggleBoxes() {
  $("boxes").ariaPressed = !$("stage").classList.toggle("boxless");
}

export function playClip() {
  const { id, seconds } = stage.frame;
  const src = `page/frames/${id}/clip`;
  const video = el("video", { id: "clip", src, controls: true, autoplay: true, muted: true, playsInline: true });
  video.currentTime = Math.max(0, (seconds ?? 0) - 1);
  $("caption").textContent = "Loading the clip…";
  video.onloadeddata = () => video.isConnected && ($("caption").textContent = "");
  video.onerror = () => {
    if (!video.isConnected) return;
    stopClip();
    $("caption").textContent = "The clip could not be played. Its frames are still here.";
  };
  $("stage").append(video);
  $("play").ariaPressed = true;
}

export function stopClip() {
  $("clip")?.remove();
  $("play").ariaPressed = false;
}

// One finger drags a zoomed picture, or swipes to another; two pinch.
export function watchGestures(onSwipe) {
  const node = $("stage");
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  let start = null;
  node.onpointerdown = (event) => {
    if ($("clip") || event.button) return;
    node.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, event);
    start = fingers.size === 1 && stage.scale === 1 ? event : null;
  };
  node.onpointermove = (event) => {
    const last = fingers.get(event.pointerId);
    if (!last) return;
    fingers.set(event.pointerId, event);
    const other = [...fingers.values()].find((finger) => finger !== event);
    if (other) zoomTo((stage.scale * apart(event, other)) / apart(last, other), other);
    else pan(event.clientX - last.clientX, event.clientY - last.clientY);
  };
  node.onpointerup = node.onpointercancel = (event) => {
    fingers.delete(event.pointerId);
    const across = start && event.type === "pointerup" ? event.clientX - start.clientX : 0;
    if (Math.abs(across) > SWIPE) onSwipe(across < 0 ? 1 : -1);
    start = null;
  };
  node.ondblclick = (event) => $("clip") || zoomTo(stage.scale > 1 ? 1 : 3, event);
  node.onwheel = (event) => {
    event.preventDefault();
    zoomTo(stage.scale * Math.exp(-event.deltaY / 400), event);
  };
}
