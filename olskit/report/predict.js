// The model's prediction for one row. The functions mirror those that a formula may call.

const centred = (x, { center, scale }) => (x - (center ?? 0)) / (scale ?? 1);

// Orthogonal polynomials, by their three-term recurrence.
function polynomials(x, { degree = 1, raw, alpha, norms2 }) {
  const values = [1];
  for (let k = 0; k < degree; k++) {
    const older = raw || k === 0 ? 0 : (norms2[k] / norms2[k - 1]) * values[k - 1];
    values.push((raw ? x : x - alpha[k]) * values[k] - older);
  }
  return values.map((value, k) => (raw ? value : value / Math.sqrt(norms2[k]))).slice(1);
}

// B-splines, by the Cox-de Boor recursion.
function splines(x, { degree = 3, knots, include_intercept }) {
  const last = knots.length - degree - 2;
  const ramp = (i, j) => (knots[j] > knots[i] ? (x - knots[i]) / (knots[j] - knots[i]) : 0);
  const inside = (i) => x >= knots[i] && (x < knots[i + 1] || (i === last && x === knots[i + 1]));
  let basis = knots.slice(1).map((_, i) => (x < knots[0] || x > knots.at(-1) ? NaN : +inside(i)));
  for (let d = 1; d <= degree; d++) {
    const lower = basis;
    basis = lower.slice(1).map((next, i) => ramp(i, i + d) * lower[i] + (1 - ramp(i + 1, i + d + 1)) * next);
  }
  return basis.slice(include_intercept ? 0 : 1);
}

const same = (a, b) => (typeof a === "string" ? a === b : +a === +b);
const FUNCTIONS = {
  add: (a, b) => +a + +b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  floor_divide: (a, b) => Math.round((a - FUNCTIONS.mod(a, b)) / b),
  mod: (a, b) => (a % b) + (a % b !== 0 && a < 0 !== b < 0 ? b : 0),
  power: (a, b) => a ** b,
  negative: (a) => -a,
  positive: (a) => +a,
  square: (a) => a * a,
  minimum: (a, b) => Math.min(a, b),
  maximum: (a, b) => Math.max(a, b),
  equal: same,
  not_equal: (a, b) => !same(a, b),
  less: (a, b) => a < b,
  less_equal: (a, b) => a <= b,
  greater: (a, b) => a > b,
  greater_equal: (a, b) => a >= b,
  logical_and: (a, b) => a && b,
  logical_or: (a, b) => a || b,
  logical_not: (a) => !a,
  where: (test, a, b) => +(test ? a : b),
  center: centred,
  scale: centred,
  standardize: centred,
  poly: polynomials,
  bs: splines,
};

function evaluate(node, row) {
  if (node.kind === "constant") return node.value;
  if (node.kind === "column") return row[node.value];
  const values = node.arguments.map((argument) => evaluate(argument, row));
  return (FUNCTIONS[node.kind] ?? Math[node.kind])(...values, node.options);
}

function designRow(model, row) {
  const factors = model.factors.map(({ expression, levels }) => {
    const value = evaluate(expression, row);
    return levels ? levels.findIndex((level) => same(level, value)) : [value].flat();
  });
  const entry = ([factor, pick]) => {
    if (typeof pick === "number") return factors[factor][pick];
    return factors[factor] < 0 ? NaN : (pick[factors[factor]] ?? 0);
  };
  return model.columns.map((parts) => parts.map(entry).reduce((a, b) => a * b));
}

const dot = (a, b) => a.reduce((sum, value, j) => sum + value * b[j], 0);

function predict(model, row) {
  const offsets = designRow(model, row).map((value, j) => value - model.centre[j]);
  const unsupported = model.dependencies.some(
    (relation) => Math.abs(dot(relation, offsets)) > 1e-6 * dot(relation.map(Math.abs), model.columnSizes),
  );
  const value = unsupported ? NaN : model.centreValue + dot(model.slopes, offsets);
  const spread = model.centreSpread.map((base, k) => base + dot(offsets, model.spreads.map((s) => s[k])));
  const meanMargin = model.t * Math.sqrt(dot(spread, spread));
  const margin = Math.hypot(meanMargin, model.t * model.sigma);
  const { log } = model;
  const back = (y, smearing) => (log ? Math.exp(log.rate * y) * smearing - log.offset : y);
  return {
    prediction: back(value, log?.smearing),
    "mean-lower": back(value - meanMargin, log?.smearing),
    "mean-upper": back(value + meanMargin, log?.smearing),
    lower: back(value - margin, 1),
    upper: back(value + margin, 1),
  };
}
