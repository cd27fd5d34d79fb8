package load

func (c *checker) checkRegistry() {}
