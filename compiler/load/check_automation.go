package load

func (c *checker) checkAutomation() {}
