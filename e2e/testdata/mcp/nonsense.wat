;; It lists the tool "garble", and answers a call with JSON that is no result.
(module
  (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
  (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
  (import "extism:host/env" "output_set" (func $output (param i64 i64)))
  (memory (export "memory") 1)
  (data (i32.const 0) "{\"tools\":[{\"name\":\"garble\",\"inputSchema\":{\"type\":\"object\"}}]}")
  (data (i32.const 100) "{\"content\":[7,\n\"\ff")
  ;; answer outputs the text from an address up to the next zero.
  (func $answer (param $at i32) (result i32) (local $block i64) (local $n i64)
    (local.set $block (call $alloc (i64.const 100)))
    (loop $next
      (call $store (i64.add (local.get $block) (local.get $n)) (i32.load8_u (local.get $at)))
      (local.set $n (i64.add (local.get $n) (i64.const 1)))
      (br_if $next (i32.load8_u (local.tee $at (i32.add (local.get $at) (i32.const 1))))))
    (call $output (local.get $block) (local.get $n))
    (i32.const 0))
  (func (export "list_tools") (result i32) (call $answer (i32.const 0)))
  (func (export "call_tool") (result i32) (call $answer (i32.const 100))))
