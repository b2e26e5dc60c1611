# Stopped half way. expected.jsonl is the output of an undisturbed run.
weir: 1
nodes:
  in: {kind: file, path: in.jsonl, time: ts}
  script:
    kind: script
    from: in
    by: [door]
    code: |
      function process(event, state, context) {
        state.times = (state.times ?? 0) + 1;
        if (event.open) context.setTimer('2s', 'soon');
        if (state.times === 1) context.setTimer('30s', 'late');
        return {door: event.door, times: state.times};
      }
      function onTimer(name, state, context) {
        return {door: context.key, timer: name, times: state.times};
      }
  out: {kind: file, path: out.jsonl, from: script}
