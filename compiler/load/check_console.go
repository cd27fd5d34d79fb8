package load

func (c *checker) checkConsole() {}
