package load

func (c *checker) checkChannel() {}
