//! Runs a script in QuickJS, so that nothing but its arguments decides what a call gives.
//!
//! Each thread keeps an interpreter for each program. Nothing that a script can reach in it outlasts a call. Only the
//! counts of steps and memory depend on earlier calls, so a call that comes near a limit is made again in a new
//! interpreter, which has the last word.

mod budget;
mod events;
mod host;
mod kept;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::{Arc, Weak},
};

use rquickjs::{
    Coerced, Context, Ctx, Error, FromJs, Function, Object, Persistent, Result, Runtime, Value, context::EvalOptions,
    context::intrinsic, convert::List,
};
use weir_core::{event::Micros, expr::Params};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

pub use self::{budget::Limits, events::Members, kept::Kept};
use self::{
    budget::{Budget, Limit, Metered},
    host::Host,
};
use crate::source::{ENTRIES, Module, place};

const STACK_BYTES: usize = 768 << 10;

/// There is no `WeakRef`, which shows when garbage is collected, no `performance`, which is a clock, and no `Proxy`,
/// which could make a value that changes look like a constant.
type Intrinsics = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExpCompiler,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
    intrinsic::Promise,
);

/// A script that is ready to run on any thread.
pub struct Program {
    modules: Vec<Module>,
    /// The pipeline's parameters, as a JSON object.
    params: String,
    ports: Vec<String>,
    limits: Limits,
    /// A hash of the code, so that two scripts don't draw the same random numbers.
    code_hash: u64,
}

/// Why a call gave nothing.
#[derive(Clone, Debug)]
pub struct Fault {
    pub message: String,
    /// The file and the line, if they are known.
    pub at: Option<(String, usize)>,
    /// Whether it ran out of steps or memory.
    pub is_limit: bool,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.at {
            Some((file, line)) => write!(f, "{}: {}", place(file, *line), self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// Its fields are dropped in this order, and the context must outlive its values.
struct Interpreter {
    /// What the prelude returned.
    tools: Persistent<Object<'static>>,
    object_prototype: Persistent<Object<'static>>,
    /// `process`, if the script need not run anew for each event.
    process: Option<Persistent<Function<'static>>>,
    /// No script can reach the event before this one. While it is held, QuickJS keeps its fields' names for the next.
    last_event: Cell<Option<Persistent<Object<'static>>>>,
    has_timer_handler: bool,
    context: Context,
    budget: Rc<Budget>,
    host: Rc<Host>,
    /// Where the thread's stack stood when the interpreter was made, and when it was last called.
    made_at: usize,
    called_at: Cell<usize>,
    /// How much memory it held before its first call.
    first_held: usize,
}

thread_local! {
    static INTERPRETERS: RefCell<Vec<(Weak<Program>, Interpreter)>> = const { RefCell::new(Vec::new()) };
}

/// One call in progress.
pub struct Call<'a, 'js> {
    pub ctx: Ctx<'js>,
    interpreter: &'a Interpreter,
    object_prototype: Object<'js>,
    /// How many more bytes of results and state may be copied out.
    room: Cell<usize>,
}

#[inline(always)]
fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

impl Program {
    /// Runs the script's top level once, to find its mistakes. With the program comes whether it has `onTimer`.
    pub fn new(
        modules: Vec<Module>,
        params: &Params,
        ports: Vec<String>,
        limits: Limits,
    ) -> std::result::Result<(Arc<Program>, bool), Fault> {
        let mut hash = Xxh3::new();
        modules.iter().for_each(|module| hash.update(module.function.as_bytes()));
        let params = params.iter().map(|(name, value)| (name.as_str(), value.borrowed()));
        let params = weir_core::event::json::object_of(params).to_string();
        let program = Program { modules, params, ports, limits, code_hash: hash.digest() };
        let has_timer_handler = Interpreter::new(&program)?.has_timer_handler;
        Ok((Arc::new(program), has_timer_handler))
    }

    /// A hash of all that its results depend on.
    pub fn hash(&self) -> u64 {
        xxh3_64_with_seed(self.params.as_bytes(), self.code_hash)
    }

    /// Does a job with the clock at `time`, and random numbers that follow from `subject`. The job may be done twice.
    pub fn call<T>(
        self: &Arc<Self>,
        time: Micros,
        subject: &[u8],
        mut job: impl for<'js> FnMut(&Call<'_, 'js>) -> Result<T>,
    ) -> std::result::Result<T, Fault> {
        let seed = xxh3_64_with_seed(subject, self.code_hash ^ time.cast_unsigned());
        INTERPRETERS.with_borrow_mut(|interpreters| {
            let own = interpreters.iter().position(|(program, _)| program.as_ptr() == Arc::as_ptr(self));
            if let Some(own) = own {
                let interpreter = &interpreters[own].1;
                if interpreter.is_fit(self) {
                    interpreter.budget.allow_for_certain(self.limits);
                    let result = interpreter.call(self, time, seed, &mut job);
                    if interpreter.budget.exceeded.get().is_none() {
                        return result;
                    }
                }
                interpreters.swap_remove(own);
            }
            interpreters.retain(|(program, _)| program.strong_count() > 0);
            let interpreter = Interpreter::new(self)?;
            interpreter.budget.allow(self.limits);
            let result = interpreter.call(self, time, seed, &mut job);
            if interpreter.budget.exceeded.get().is_none() {
                interpreters.push((Arc::downgrade(self), interpreter));
            }
            result
        })
    }

    fn fault(&self, ctx: &Ctx<'_>, error: &Error, budget: &Budget, host: &Host) -> Fault {
        let thrown = error.is_exception().then(|| ctx.catch());
        let exceeded = budget.exceeded.get();
        let stack = thrown.as_ref().and_then(Value::as_exception).and_then(|exception| exception.stack());
        let in_stack = stack.iter().flat_map(|stack| stack.lines()).find_map(|frame| self.place_of(frame));
        let at = in_stack.or_else(|| host.thrown_at.take().filter(|_| stack.is_none() && exceeded.is_none()));
        let message = match (exceeded, thrown) {
            (Some(limit), _) => self.exceeding(limit),
            (None, Some(thrown)) => describe(ctx, thrown),
            (None, None) => error.to_string(),
        };
        // Describing a value may have thrown in turn.
        ctx.catch();
        Fault { message, at, is_limit: exceeded.is_some() }
    }

    fn exceeding(&self, limit: Limit) -> String {
        match limit {
            Limit::Steps => format!("stopped after {} steps; the script may be in an endless loop", self.limits.steps),
            Limit::Memory => format!("the script needs more than {} bytes of memory", self.limits.bytes),
        }
    }

    /// Reads a line of a stack trace, such as `at process (lib.js:3:14)`, if it is in the script.
    fn place_of(&self, frame: &str) -> Option<(String, usize)> {
        self.modules.iter().find_map(|module| {
            let mut openings = ["(", "at "].into_iter();
            let (_, rest) = openings.find_map(|opening| frame.split_once(&format!("{opening}{}:", module.name)))?;
            Some((module.name.clone(), rest.split([':', ')']).next()?.parse().ok()?))
        })
    }
}

/// A thrown value in words.
fn describe<'js>(ctx: &Ctx<'js>, thrown: Value<'js>) -> String {
    const LONGEST: usize = 1000;
    let as_json = Some(&thrown).filter(|thrown| thrown.is_object() && !thrown.is_error());
    let as_json = as_json.and_then(|object| ctx.json_stringify(object.clone()).ok()??.to_string().ok());
    let text = as_json.or_else(|| Some(Coerced::<String>::from_js(ctx, thrown).ok()?.0)).unwrap_or_default();
    let is_frozen = text.starts_with("TypeError") && (text.contains("read-only") || text.contains("not extensible"));
    let advice = if is_frozen { "; what is outside a function is frozen, so keep what changes in `state`" } else { "" };
    format!("{}{advice}", &text[..text.floor_char_boundary(LONGEST)])
}

fn evaluate<'js>(ctx: &Ctx<'js>, name: &str, code: &str) -> Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.strict = true;
    options.filename = Some(name.to_owned());
    ctx.eval_with_options(code, options)
}

impl Interpreter {
    fn new(program: &Program) -> std::result::Result<Interpreter, Fault> {
        let plain_fault = |message: String| Fault { message, at: None, is_limit: false };
        let cannot_start = |error: Error| plain_fault(format!("cannot start JavaScript: {error}"));
        let budget = Rc::new(Budget::default());
        let host = Rc::new(Host::default());
        budget.allow(Limits::USUAL);
        let made_at = stack_position();
        let runtime = Runtime::new_with_alloc(Metered(budget.clone())).map_err(cannot_start)?;
        let ticking = budget.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || ticking.tick())));
        runtime.set_max_stack_size(STACK_BYTES);
        let context = Context::custom::<Intrinsics>(&runtime).map_err(cannot_start)?;
        context.with(|ctx| {
            let load = || {
                let params = ctx.json_parse(program.params.as_str())?;
                let arguments = (host.functions(&ctx)?, host::maths(&ctx)?, params, program.ports.clone());
                let tools: Object<'_> = evaluate(&ctx, "<weir>", include_str!("prelude.js"))?.call(arguments)?;
                budget.allow(program.limits);
                let mut last = (Object::new(ctx.clone())?, false);
                for Module { name, function, imports } in &program.modules {
                    let arguments = (name.as_str(), evaluate(&ctx, name, function)?, imports.clone());
                    last = tools.get::<_, Function<'_>>("add")?.call::<_, List<_>>(arguments)?.0;
                }
                let (exports, has_settled) = last;
                let process: Option<Function<'_>> = exports.get(ENTRIES[0])?;
                let on_timer: Option<Function<'_>> = exports.get(ENTRIES[1])?;
                let prototype: Object<'_> = ctx.eval("Object.prototype")?;
                Ok((tools, prototype, process, has_settled, on_timer.is_some()))
            };
            let loaded = load().map_err(|error| program.fault(&ctx, &error, &budget, &host));
            let (tools, prototype, process, has_settled, has_timer_handler) = loaded?;
            let process = process.ok_or_else(|| plain_fault("the script has no function `process`".to_owned()))?;
            Ok(Interpreter {
                tools: Persistent::save(&ctx, tools),
                object_prototype: Persistent::save(&ctx, prototype),
                process: has_settled.then(|| Persistent::save(&ctx, process)),
                last_event: Cell::default(),
                has_timer_handler,
                context: context.clone(),
                first_held: budget.held(),
                budget: budget.clone(),
                host: host.clone(),
                made_at,
                called_at: Cell::new(made_at),
            })
        })
    }

    /// Whether it can take another call. Promises that nothing will ever run may have filled its memory.
    fn is_fit(&self, program: &Program) -> bool {
        self.budget.held() < self.first_held.saturating_add(program.limits.bytes)
            && stack_position().abs_diff(self.made_at) < STACK_BYTES / 2
    }

    #[inline(never)]
    fn call<T>(
        &self,
        program: &Program,
        time: Micros,
        seed: u64,
        job: &mut impl for<'js> FnMut(&Call<'_, 'js>) -> Result<T>,
    ) -> std::result::Result<T, Fault> {
        // QuickJS measures the stack from where it was made. A script must get equally deep wherever it is called from.
        let position = stack_position();
        if self.called_at.replace(position) != position {
            self.context.runtime().set_max_stack_size(STACK_BYTES + self.made_at - position);
        }
        self.host.begin(time, seed);
        self.context.with(|ctx| {
            let result = self.object_prototype.clone().restore(&ctx).and_then(|object_prototype| {
                let room = Cell::new(program.limits.bytes);
                job(&Call { ctx: ctx.clone(), interpreter: self, object_prototype, room })
            });
            match (result, self.budget.exceeded.get()) {
                (Ok(value), None) => Ok(value),
                (Ok(_), Some(limit)) => Err(Fault { message: program.exceeding(limit), at: None, is_limit: true }),
                (Err(error), _) => Err(program.fault(&ctx, &error, &self.budget, &self.host)),
            }
        })
    }
}

impl<'js> Call<'_, 'js> {
    /// One of the functions that the prelude returned.
    pub fn tool(&self, name: &str) -> Result<Function<'js>> {
        self.interpreter.tools.clone().restore(&self.ctx)?.get(name)
    }

    /// `process` or `onTimer`, with all that the script keeps outside its functions as it was at first.
    pub fn entry(&self, name: &str) -> Result<Function<'js>> {
        match &self.interpreter.process {
            Some(process) if name == ENTRIES[0] => process.clone().restore(&self.ctx),
            _ => self.tool("entry")?.call((name,)),
        }
    }

    /// What the script has given to `console.log` in this call.
    pub fn log(&self) -> String {
        self.interpreter.host.log.take()
    }

    /// An error that is about what the script gave, and not about one of its lines.
    pub fn refusal(&self, message: &str) -> Error {
        match rquickjs::String::from_str(self.ctx.clone(), message) {
            Ok(text) => {
                self.interpreter.host.thrown_at.set(None);
                self.ctx.throw(text.into_value())
            }
            Err(error) => error,
        }
    }

    /// Counts bytes that are copied out. A list that holds another twice, and so on, is small only inside the script.
    fn take_room(&self, bytes: usize, depth: usize) -> Result<()> {
        const DEEPEST: usize = 100;
        let room = self.room.get().checked_sub(bytes);
        self.room.set(room.ok_or_else(|| self.refusal("what the script gives is larger than its memory"))?);
        if depth > DEEPEST {
            return Err(self.refusal("a value contains itself, or is nested more than 100 levels deep"));
        }
        Ok(())
    }

    fn is_plain(&self, object: &Object<'js>) -> bool {
        object.get_prototype().is_none_or(|prototype| prototype == self.object_prototype)
    }
}
