package sandbox

// States counts the pool's own sandboxes by state. It asks no engine.
func (p *Pool) States() map[string]int {
	states := map[string]int{"starting": 0, stateRunning: 0, stateSuspended: 0, "ending": 0}
	p.mu.Lock()
	defer p.mu.Unlock()
	for in := range p.instances {
		states[in.state()]++
	}
	return states
}

// state is called with the pool's lock.
func (in *instance) state() string {
	if in.ctx.Err() != nil {
		return "ending"
	} else if in.suspended {
		return stateSuspended
	}
	select {
	case <-in.ready:
		return stateRunning
	default:
		return "starting"
	}
}
