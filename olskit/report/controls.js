// The calculator's controls. Names and levels only ever reach the page as text.

const model = JSON.parse(document.getElementById("model-data").textContent);
const start = model.inputs.map((input) => input.start);
let row = [...start];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function format(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const wanted = Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en-US", wanted);
}

const label = (level) => (typeof level === "boolean" ? (level ? "True" : "False") : String(level));

function menu(input, index) {
  const options = input.levels.map((level) => element("option", { selected: level === input.start }, label(level)));
  const select = element("select", { id: `input-${index}` }, ...options);
  select.oninput = select.onchange = () => change(index, input.levels[select.selectedIndex]);
  return [select];
}

function slider(input, index) {
  const box = element("input", { id: `input-${index}`, type: input.date ? "date" : "number", step: "any" });
  const unit = input.date ? 86400000 : 1; // the model counts days, and the box milliseconds
  box.valueAsNumber = input.start * unit;
  const range = element("input", { type: "range", min: input.min, max: input.max, step: "any", value: input.start });
  range.setAttribute("aria-label", input.name);
  if (input.whole && Number.isInteger(input.start) && Number.isInteger(input.min)) range.step = 1;
  const decimals = Math.min(Math.max(4 - Math.floor(Math.log10(input.max - input.min || 1)), 0), 100);
  range.oninput = () => {
    const rounded = input.whole ? Math.round(range.valueAsNumber) : +range.valueAsNumber.toFixed(decimals);
    box.valueAsNumber = Math.min(Math.max(rounded, input.seen[0]), input.seen[1]) * unit;
    change(index, box.valueAsNumber / unit);
  };
  box.oninput = () => {
    range.value = box.valueAsNumber / unit;
    change(index, box.valueAsNumber / unit);
  };
  return [box, range];
}

function change(index, value) {
  row[index] = value;
  show();
}

// Each input's effect were it the only one moved, and what their interplay adds.
function drivers(prediction) {
  const base = predict(model, start).prediction;
  const alone = (index) => predict(model, start.map((value, j) => (j === index ? row[j] : value))).prediction - base;
  const moved = model.inputs.flatMap(({ name }, index) => (row[index] === start[index] ? [] : [[name, alone(index)]]));
  if (!moved.length) return [element("p", { className: "quiet" }, "Nothing yet: every input is at its start.")];
  moved.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const widest = Math.max(...moved.map(([, effect]) => Math.abs(effect) || 0));
  const rest = prediction - base - moved.reduce((sum, [, effect]) => sum + effect, 0);
  if (Math.abs(rest) > 1e-6 * widest) moved.push(["These changes in combination", rest]);
  const bars = moved.map(([name, effect]) => {
    const bar = element("div", { className: effect < 0 ? "bar down" : "bar" });
    bar.style.width = `${Math.min((100 * Math.abs(effect)) / widest || 0, 100)}%`;
    const amount = (effect > 0 ? "+" : "") + format(effect, 3);
    return element("div", { className: "driver" }, element("span", {}, name), element("div", {}, bar), element("span", {}, amount));
  });
  return [element("p", { className: "quiet" }, `Compared with ${format(base)} at the start:`), ...bars];
}

function caution(prediction) {
  if (!Number.isFinite(prediction)) return model.dependencies.length
    ? "No row has this combination. Inputs that are tied in the data must move together."
    : "The model has no prediction for these values.";
  const beyond = model.inputs.filter(({ seen }, index) => seen && (row[index] < seen[0] || row[index] > seen[1]));
  return beyond.length ? `Beyond the data, and so a guess: ${beyond.map(({ name }) => name).join(", ")}.` : "";
}

function show() {
  const result = predict(model, row);
  for (const [id, value] of Object.entries(result)) {
    const output = document.getElementById(id);
    output.textContent = format(value);
    output.dataset.value = value;
  }
  document.getElementById("caution").textContent = caution(result.prediction);
  document.getElementById("drivers").replaceChildren(...drivers(result.prediction));
}

function reset() {
  row = [...start];
  const controls = model.inputs.map((input, index) => {
    const name = element("label", { htmlFor: `input-${index}` }, input.name);
    return element("div", { className: "control" }, name, ...(input.levels ? menu : slider)(input, index));
  });
  document.getElementById("controls").replaceChildren(...controls);
  show();
}

document.getElementById("controls").onsubmit = (event) => event.preventDefault();
document.getElementById("reset").onclick = reset;
reset();
