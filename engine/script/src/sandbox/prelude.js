// Runs once in each interpreter, before any script. It takes away all that differs between machines or remembers
// anything, freezes the rest, and returns the functions that the engine calls.
(host, maths, params, ports) => {
  const { defineProperty, freeze, getOwnPropertyDescriptor, getPrototypeOf } = Object;
  const replace = (owner, name, value) => defineProperty(owner, name, { value, writable: true, configurable: true });

  for (const name of ["Atomics", "SharedArrayBuffer", "queueMicrotask"]) delete globalThis[name];
  for (const name of ["stackTraceLimit", "prepareStackTrace"]) delete Error[name];
  delete RegExp.prototype.compile;
  for (const name in maths) replace(Math, name, maths[name]);
  replace(Math, "random", host.random);

  const show = (value) => (typeof value === "object" && value ? JSON.stringify(plain(value)) : String(value));
  const log = (...values) => host.log(values.map(show).join(" "));
  replace(globalThis, "console", { log, debug: log, info: log, warn: log, error: log });
  replace(globalThis, "params", params);

  // The clock is the event's time, and the local zone is UTC.
  const SystemDate = Date;
  const dates = SystemDate.prototype;
  const parseLocally = SystemDate.parse;
  const hasZone = /\dZ\b|\b(Z|UTC?|GMT|[ECMP][SD]T|[CEW]ES?T)\b|:\d\d([.,]\d+)?\s*([AP]M\s*)?[+-]\d/i;
  function parse(value) {
    const text = String(value).trim();
    if (hasZone.test(text) || /^([+-]\d\d)?\d{4}(-\d\d){0,2}$/.test(text)) return parseLocally(text);
    const iso = /^(\d{4}-\d\d-\d\d)[T ](\d\d:[\d:.]+)$/.exec(text);
    return parseLocally(iso ? `${iso[1]}T${iso[2]}Z` : `${text} UTC`);
  }
  function EventDate(...parts) {
    if (!new.target) return new SystemDate(host.now()).toString();
    let time = parts.length > 1 ? SystemDate.UTC(...parts) : parts.length ? parts[0] : host.now();
    if (typeof time === "object" && time && !(time instanceof SystemDate)) time = time.valueOf();
    if (typeof time === "string" || (typeof time === "object" && time && !(time instanceof SystemDate))) time = parse(time);
    return Reflect.construct(SystemDate, [time], new.target);
  }
  Object.assign(EventDate, { prototype: dates, now: host.now, parse, UTC: SystemDate.UTC });
  replace(dates, "constructor", EventDate);
  replace(globalThis, "Date", EventDate);
  for (const name of Object.getOwnPropertyNames(dates)) {
    if (/^[gs]etUTC/.test(name)) replace(dates, name.replace("UTC", ""), dates[name]);
  }
  delete dates.getYear;
  delete dates.setYear;
  replace(dates, "getTimezoneOffset", () => 0);
  for (const [part, start, end] of [["", 0], ["Date", 0, 16], ["Time", 17]]) {
    const spell = function () { return this.toUTCString().slice(start, end); };
    for (const style of ["to", "toLocale"]) replace(dates, `${style}${part}String`, spell);
  }

  // An object cannot be given a member that its prototype has frozen, such as `counts["constructor"]`. A setter can.
  const errors = [Error, TypeError, RangeError, SyntaxError, ReferenceError].map((kind) => kind.prototype);
  const frozen = new Set();
  const pending = [globalThis];
  for (const owner of [Object.prototype, Function.prototype, ...errors]) {
    for (const name of Object.getOwnPropertyNames(owner)) {
      const { value, writable } = getOwnPropertyDescriptor(owner, name);
      if (!writable) continue;
      pending.push(value);
      defineProperty(owner, name, {
        get: () => value,
        set(own) { defineProperty(this, name, { value: own, writable: true, enumerable: true, configurable: true }); },
      });
    }
  }

  // No global name leads to the prototypes of these.
  pending.push([].values(), ""[Symbol.iterator](), new Map().keys(), new Set().keys(), "".matchAll(/a/g));
  pending.push(function* () {}, async function () {}, async function* () {}, host.line);
  pending.push([].values().map(show), Iterator.from({ next() {} }), Iterator.concat?.(), Iterator.zip?.([]));
  while (pending.length) {
    const value = pending.pop();
    if (Object(value) !== value || frozen.has(value)) continue;
    frozen.add(freeze(value));
    pending.push(getPrototypeOf(value));
    for (const name of Reflect.ownKeys(value)) {
      const member = getOwnPropertyDescriptor(value, name);
      pending.push(member.value, member.get, member.set);
    }
  }

  // Freezes a file's top-level values and returns true, unless one of them could change all the same.
  function settle({ exports, values, functions }) {
    const own = new Set([...functions, ...functions.map((one) => one.prototype)]);
    const found = new Set([exports, ...values, ...functions]);
    for (const value of found) {
      if (Object(value) !== value || frozen.has(value)) continue;
      const kind = getPrototypeOf(value);
      const isPattern = kind === RegExp.prototype && !value.global && !value.sticky;
      if (!own.has(value) && !isPattern && ![Object.prototype, Array.prototype, null].includes(kind)) return false;
      for (const name of Reflect.ownKeys(value)) {
        const member = getOwnPropertyDescriptor(value, name);
        if (!("value" in member)) return false;
        if (Object(member.value) === member.value) found.add(member.value);
      }
    }
    for (const value of found) frozen.add(freeze(value));
    return true;
  }

  // Each turn of a loop calls this, so that an endless one is reported with its own line.
  const turn = freeze(() => {});

  // A file that has settled keeps its exports. Any other runs again for each event.
  const files = [];
  let loaded = [];
  function load(number, names) {
    const file = files[number];
    const exports = file.exports ?? (loaded[number] ??= file.run(load, host.line, turn).exports);
    for (const name of names) if (!(name in exports)) throw new SyntaxError(`${file.name} does not export ${name}`);
    return exports;
  }

  freeze(load);
  freeze(load.prototype);

  // What stands for an object in JSON.
  function plain(value) {
    if (value instanceof Promise) throw new TypeError("a script cannot wait, so it has no use for async or a promise");
    if (typeof value.toJSON === "function") return value.toJSON();
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || ArrayBuffer.isView(value)) return Array.from(value);
    if (value instanceof Error) return String(value);
    if (Array.isArray(value)) return value;
    if (Symbol.iterator in value) return Array.from(value);
    return { ...value };
  }

  let effects;
  const contexts = freeze({
    emit: freeze((port, event) => {
      if (!ports.includes(port)) throw new RangeError(`there is no port ${show(port)}; list it under \`ports\``);
      for (const one of [event].flat()) {
        effects.events.push([ports.indexOf(port), one?.constructor === Object ? { ...one } : one]);
      }
    }),
    setTimer: freeze((delay, name = "timer") => void effects.timers.push([String(name), host.delay(delay)])),
    clearTimer: freeze((name = "timer") => void effects.timers.push([String(name), 0])),
  });

  return {
    plain,
    add(name, run, imports) {
      loaded = [];
      const file = { name, run };
      const made = run(load, host.line, turn);
      if (made.values && imports.every((number) => files[number].exports) && settle(made)) file.exports = made.exports;
      files.push(file);
      return [made.exports, file.exports !== undefined];
    },
    entry(name) {
      loaded = [];
      return load(files.length - 1, [])[name];
    },
    call(handler, first, state, time, key) {
      effects = { events: [], timers: [] };
      effects.returned = handler(first, state, { __proto__: contexts, time, key });
      return effects;
    },
    // The kind of an object in `state` that is neither plain nor a list, with its contents.
    pack(value) {
      const kind = getPrototypeOf(value);
      if (kind === Map.prototype) return ["Map", [...value]];
      if (kind === Set.prototype) return ["Set", [...value]];
      if (kind === dates) return ["Date", value.getTime()];
      const name = value.constructor?.name ?? "object";
      throw new TypeError(`\`state\` cannot keep this ${name}, only plain objects, lists, maps, sets, dates and values`);
    },
    unpack: (kind, contents) => (kind === "BigInt" ? BigInt(contents) : new globalThis[kind](contents)),
  };
}
