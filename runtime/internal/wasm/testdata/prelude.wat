;; What the small guests in tests start with. Addresses below 1024 are the prelude's.
(import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
(import "extism:host/env" "free" (func $free (param i64)))
(import "extism:host/env" "length" (func $length (param i64) (result i64)))
(import "extism:host/env" "load_u64" (func $load_u64 (param i64) (result i64)))
(import "extism:host/env" "store_u8" (func $store_u8 (param i64 i32)))
(import "extism:host/env" "input_offset" (func $input (result i64)))
(import "extism:host/env" "input_length" (func $input_length (result i64)))
(import "extism:host/env" "output_set" (func $output_set (param i64 i64)))
(import "extism:host/env" "error_set" (func $error_set (param i64)))
(import "extism:host/env" "var_set" (func $var_set (param i64 i64)))
(import "extism:host/env" "http_request" (func $http_request (param i64 i64) (result i64)))
(import "extism:host/env" "http_status_code" (func $http_status_code (result i32)))
(import "extism:host/env" "http_headers" (func $http_headers (result i64)))
(import "extism:host/env" "log_info" (func $log_info (param i64)))
(import "extism:host/user" "create_elicitation" (func $create_elicitation (param i64) (result i64)))
(import "extism:host/user" "notify_logging_message" (func $notify_logging_message (param i64)))
(import "wasi_snapshot_preview1" "fd_close" (func $fd_close (param i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))
(memory (export "memory") 1)

;; Copies the string that ends at the next zero byte into a block.
(func $text (param $at i32) (result i64) (local $n i32) (local $block i64)
  (loop $more (if (i32.load8_u (i32.add (local.get $at) (local.get $n))) (then
    (local.set $n (i32.add (local.get $n) (i32.const 1))) (br $more))))
  (local.set $block (call $alloc (i64.extend_i32_u (local.get $n))))
  (loop $more (if (local.get $n) (then
    (local.set $n (i32.sub (local.get $n) (i32.const 1)))
    (call $store_u8 (i64.add (local.get $block) (i64.extend_i32_u (local.get $n)))
      (i32.load8_u (i32.add (local.get $at) (local.get $n))))
    (br $more))))
  (local.get $block))

(func $reply (param $block i64) (result i32)
  (call $output_set (local.get $block) (call $length (local.get $block)))
  (i32.const 0))

(func $echo (export "echo") (result i32) (call $reply (call $input)))

;; Replies with a number in decimal.
(func $number (param $n i32) (result i32) (local $at i32)
  (local.set $at (i32.const 100))
  (loop $more
    (i32.store8 (local.tee $at (i32.sub (local.get $at) (i32.const 1)))
      (i32.add (i32.const 48) (i32.rem_u (local.get $n) (i32.const 10))))
    (br_if $more (local.tee $n (i32.div_u (local.get $n) (i32.const 10)))))
  (call $reply (call $text (local.get $at))))

;; Counts its calls.
(global $calls (mut i32) (i32.const 0))
(func $count (export "count") (result i32)
  (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
  (call $number (global.get $calls)))

;; Waits for the host's answer to the input.
(func (export "ask") (result i32) (call $reply (call $create_elicitation (call $input))))

(func $spin (export "spin") (result i32) (loop (br 0)) (i32.const 0))
(func (export "trap") (result i32) (unreachable))

;; Writes to stdout, and returns WASI's error number.
(func $print (param $at i32) (param $n i32) (result i32)
  (i32.store (i32.const 0) (local.get $at))
  (i32.store (i32.const 4) (local.get $n))
  (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
