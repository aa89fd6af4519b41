//! The functions that samples have met, and the tree of their stacks, for all processes of a run.

use std::sync::Arc;

use foldhash::HashMap;
use rooftrace_format::{Frame, FrameKind};

/// A trace's reader charges this much for a frame beside its names, and refuses a process whose
/// definitions pass 256 MiB.
const BYTES_PER_FRAME: usize = 128;
/// Past this, a new stack is cut to the function that names it.
const MAX_BYTES_WITH_CALLERS: usize = 128 << 20;
/// Past this, samples are lost.
const MAX_BYTES: usize = 160 << 20;
const MAX_NAME_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Native,
    Python,
    /// CPython's own C code.
    Interpreter,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(u32);

#[derive(PartialEq, Eq, Hash)]
struct Function {
    name: String,
    file: String,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    caller: Option<u32>,
    function: FunctionId,
}

#[derive(Default)]
pub struct Frames {
    functions: Vec<Arc<Function>>,
    function_ids: HashMap<Arc<Function>, FunctionId>,
    nodes: Vec<Node>,
    node_ids: HashMap<Node, u32>,
    bytes: usize,
    /// The samples that lost their callers to the limit.
    pub cut_stacks: u64,
}

impl Function {
    fn bytes(&self) -> usize {
        self.name.len() + self.file.len() + BYTES_PER_FRAME
    }
}

impl Frames {
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub fn function(&mut self, name: &str, file: &str, role: Role) -> FunctionId {
        let function = Arc::new(Function {
            name: name[..name.floor_char_boundary(MAX_NAME_BYTES)].into(),
            file: file.into(),
            role,
        });
        let new_id = |function: &Arc<Function>| {
            self.bytes += function.bytes();
            self.functions.push(function.clone());
            FunctionId(self.functions.len() as u32 - 1)
        };
        *self.function_ids.entry(function).or_insert_with_key(new_id)
    }

    fn role_of(&self, function: FunctionId) -> Role {
        self.functions[function.0 as usize].role
    }

    /// The node of a stack, whose innermost function comes first. `None` if it is empty.
    pub fn node(&mut self, stack: &[FunctionId]) -> Option<u32> {
        let innermost = |role| stack.iter().position(|&it| self.role_of(it) == role);
        let (python, native) = (innermost(Role::Python), innermost(Role::Native));
        let mut caller = None;
        for (depth, &function) in stack.iter().enumerate().rev() {
            // Between Python's functions, the interpreter's own would only triple the depth.
            if self.role_of(function) == Role::Interpreter && python.is_some_and(|it| depth > it) {
                continue;
            }
            let node = Node { caller, function };
            if self.bytes > MAX_BYTES_WITH_CALLERS && !self.node_ids.contains_key(&node) {
                self.cut_stacks += 1;
                return Some(self.add(Node {
                    caller: None,
                    function: stack[python.or(native).unwrap_or(0)],
                }));
            }
            caller = Some(self.add(node));
        }
        caller
    }

    fn add(&mut self, node: Node) -> u32 {
        *self.node_ids.entry(node).or_insert_with(|| {
            self.bytes += self.functions[node.function.0 as usize].bytes();
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }

    pub fn caller(&self, node: u32) -> Option<u32> {
        self.nodes[node as usize].caller
    }

    pub fn role(&self, node: u32) -> Role {
        self.role_of(self.nodes[node as usize].function)
    }

    /// `caller` is the number that a trace has given to the node's caller.
    pub fn frame(&self, node: u32, caller: Option<u32>) -> Frame {
        let function = &self.functions[self.nodes[node as usize].function.0 as usize];
        let kind = match function.role {
            Role::Native => FrameKind::Native,
            Role::Python => FrameKind::Python,
            Role::Interpreter | Role::System => FrameKind::System,
        };
        Frame {
            function: function.name.clone(),
            file: function.file.clone(),
            caller,
            kind: kind.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(frames: &Frames, node: Option<u32>) -> Vec<String> {
        let outwards = std::iter::successors(node, |&node| frames.caller(node));
        Vec::from_iter(outwards.map(|node| frames.frame(node, None).function))
    }

    #[test]
    fn a_full_tree_keeps_its_stacks_and_cuts_new_ones_to_the_function_that_names_them() {
        let mut frames = Frames::default();
        let copy = frames.function("memcpy", "libc.so.6", Role::System);
        let eval = frames.function("eval", "python", Role::Interpreter);
        let [step, main] = ["step", "main"].map(|it| frames.function(it, "app.py", Role::Python));
        let known = frames.node(&[eval, step, eval, main, eval]);
        assert_eq!(names(&frames, known), ["eval", "step", "main"]);

        frames.bytes = MAX_BYTES_WITH_CALLERS + 1;
        assert_eq!(frames.node(&[eval, step, eval, main]), known);
        let new = frames.node(&[copy, eval, step, eval, main]);
        assert_eq!(
            (names(&frames, new), frames.cut_stacks),
            (vec!["step".into()], 1)
        );
    }
}
