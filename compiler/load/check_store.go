package load

func (c *checker) checkStore() {}
