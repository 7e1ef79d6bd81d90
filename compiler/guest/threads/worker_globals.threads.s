# The globals by which the host finds the thread-local variables of OpenMP's helpers.
	.globaltype __ferry_worker_tls, i32
	.globl __ferry_worker_tls
__ferry_worker_tls:

	.globaltype __ferry_worker_tls_stride, i32
	.globl __ferry_worker_tls_stride
__ferry_worker_tls_stride:

	.section .text.__ferry_set_worker_tls,"",@
	.globl __ferry_set_worker_tls
__ferry_set_worker_tls:
	.functype __ferry_set_worker_tls (i32, i32) -> ()
	local.get 0
	global.set __ferry_worker_tls
	local.get 1
	global.set __ferry_worker_tls_stride
	end_function
