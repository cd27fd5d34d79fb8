package load

func (c *checker) checkClient() {}
