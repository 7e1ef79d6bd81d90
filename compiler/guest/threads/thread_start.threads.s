# What the host calls in a new thread, and what C cannot express of making one.
	.globaltype __stack_pointer, i32
	.globaltype __tls_base, i32
	.functype __ferry_thread_main (i32, i32) -> ()
	.functype __wasm_init_tls (i32) -> ()

# Takes the thread's number and its Start, as create.threads.c defines it.
	.section .text.wasi_thread_start,"",@
	.globl wasi_thread_start
wasi_thread_start:
	.functype wasi_thread_start (i32, i32) -> ()
	local.get 1
	i32.load 0
	global.set __stack_pointer
	local.get 1
	i32.load 4
	global.set __tls_base
	local.get 0
	local.get 1
	call __ferry_thread_main
	# Another thread may free the stack as soon as the list is unlocked.
	i32.const __thread_list_lock
	i32.const 0
	i32.atomic.store 0
	i32.const __thread_list_lock
	i32.const 1
	memory.atomic.notify 0
	drop
	end_function

# Gives a block the initial values of the thread-local variables.
	.section .text.__ferry_init_tls,"",@
	.globl __ferry_init_tls
__ferry_init_tls:
	.functype __ferry_init_tls (i32) -> ()
	global.get __tls_base
	local.get 0
	call __wasm_init_tls
	global.set __tls_base
	end_function
