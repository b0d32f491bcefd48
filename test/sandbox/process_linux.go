package sandbox

import "syscall"

// childAttributes keeps Ctrl-C from reaching the servers out of order, and ends them with their parent.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
