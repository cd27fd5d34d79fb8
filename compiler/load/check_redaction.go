package load

func (c *checker) checkRedaction() {}
