;; It asks for the client's roots whenever they change.
(module
  (import "extism:host/user" "list_roots" (func $roots (result i64)))
  (memory (export "memory") 1)
  (func (export "nothing") (result i32) (i32.const 0))
  (func (export "on_roots_list_changed") (result i32)
    (drop (call $roots))
    (i32.const 0)))
